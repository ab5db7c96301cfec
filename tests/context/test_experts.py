from dataclasses import replace

import numpy as np
import pytest

from scenewise.context.base import Observation, Scenes
from scenewise.context.familiarity import fit_familiarity
from scenewise.context.objects import fit_objects
from scenewise.context.presence import fit_presence
from scenewise.context.priming import fit_priming
from scenewise.dataset import Dataset, Labels, Sample
from scenewise.detections import Detections
from scenewise.parts import EXPERTS

CLASSES = ("car", "sign", "keyboard", "unseen")


def box(y, side=10, x=50):
    return [x - side / 2, y - side / 2, x + side / 2, y + side / 2]


def gist(street, horizon):
    return np.array([street, horizon, 3, 0, 0, 0], dtype=float)


@pytest.fixture(scope="module")
def scenes():
    """Streets have a car and a sign, offices a keyboard; all stand at a height of 50 + 10 * horizon, give or take 5."""
    rng = np.random.default_rng(0)
    samples, gists = [], []
    for index in range(600):
        street, horizon = index % 2, rng.normal()
        ids = [0, 1] if street else [2]
        labels = Labels([box(50 + 10 * horizon + 5 * rng.normal()) for _ in ids], ids)
        samples.append(Sample(str(index), None, 100, 100, labels))
        gists.append(gist(street, horizon) + rng.normal(0, 0.05, 6))
    return Scenes(Dataset(CLASSES, tuple(samples)), np.array(gists), np.arange(600))


def seen(vector, boxes, class_ids, scores=None):
    return Observation(100, 100, vector, Detections(boxes, scores or [0.5] * len(boxes), class_ids, CLASSES))


def test_presence_follows_the_scene(scenes):
    presence = fit_presence(scenes)
    np.testing.assert_allclose(np.exp(presence.log_probabilities(gist(1, 0))), [1, 1, 0, 0], atol=0.03)
    np.testing.assert_allclose(
        np.exp(presence.evidence(seen(gist(0, 0), [box(50)] * 2, [2, 0]))), [[1], [0]], atol=0.03
    )


def test_priming_recovers_the_height_and_its_spread(scenes):
    priming = fit_priming(scenes)
    np.testing.assert_allclose(priming.ridges[0].predict(gist(1, 2)), [0.7, np.log(0.1)], atol=0.02)
    assert priming.spreads[0, 0] == pytest.approx(0.05, abs=0.008)
    right, aside, high, large = priming.evidence(
        seen(gist(1, 2), [box(70), box(70, x=9), box(20), box(70, 40)], [0] * 4)
    )
    np.testing.assert_array_equal(right, aside)
    assert high[0] < right[0] - 5 and large[1] < right[1] - 5


def test_other_boxes_vouch_for_their_company_and_count_against_their_parts(scenes):
    boxes = [box(50, 30), box(10), box(90), box(50, 8), box(50, 30)]
    evidence = fit_objects(scenes).evidence(seen(gist(1, 0), boxes, [0, 1, 2, 0, 2], [0.9, 0.1, 0.1, 0.2, 0.2]))
    assert evidence[1, 0] > 0 > evidence[2, 0]
    np.testing.assert_allclose(evidence[:, 2], [0, 0, 0, 0, -0.9])
    np.testing.assert_allclose(evidence[:, 3], [0, 0, 0, -0.9, 0])


@pytest.mark.parametrize("name", EXPERTS)
@pytest.mark.parametrize("boxes", [[], [[3, 3, 3, 3]], [box(50), box(50)]])
def test_evidence_is_finite_for_any_candidates(scenes, name, boxes):
    tokens = np.random.default_rng(0).integers(-99, 99, (600, 2, 3, 4), dtype=np.int8)
    expert = EXPERTS[name].load()(replace(scenes, tokens=list(tokens), sightings=scenes.dataset.presence()))
    evidence = expert.evidence(replace(seen(gist(0, 0), boxes, [3] * len(boxes)), tokens=tokens[0]))
    assert evidence.ndim == 2 and len(evidence) == len(boxes) and np.isfinite(evidence).all()


def test_a_scene_unlike_the_training_ones_is_unfamiliar(scenes):
    familiarity = fit_familiarity(scenes)
    assert familiarity.knows(gist(1, 0.3))
    assert not familiarity.knows(gist(1, 0.3) + np.eye(6)[5])
