from dataclasses import replace

import numpy as np
import pytest

import scenewise as sw
from scenewise.context.base import Observation, Scenes
from scenewise.context.regions import fit_regions
from scenewise.context.rivals import Rivals
from scenewise.learn.forest import _SETTINGS, Forest, fit_forest

CLASSES = ("a", "b")


def painted(rng):
    """An 8 x 12 grid of tokens over a 120 x 80 image, in which one channel marks each class's box."""
    tokens, (left, top), class_id = rng.normal(0, 8, (8, 12, 6)), rng.integers([8, 5]), rng.integers(2)
    tokens[top : top + 3, left : left + 4, class_id] += 60
    box = np.array([left, top, left + 4, top + 3]) * 10
    return tokens.astype(np.int8), sw.Sample("x", None, 120, 80, sw.Labels([box], [class_id]))


def test_regions_recover_where_each_class_lies():
    rng = np.random.default_rng(0)
    tokens, samples = zip(*(painted(rng) for _ in range(41)), strict=True)
    regions = fit_regions(Scenes(sw.Dataset(CLASSES, samples[1:]), np.zeros((40, 0)), np.arange(40), tokens[1:]))
    (box,), (own,) = samples[0].labels.xyxy, samples[0].labels.class_ids
    half = np.add(box, [0, 0, -20, 0])
    found = sw.Detections(
        [box, box, half, [5, 5, 5, 5], [-50, -50, -9, -9]], [0.5] * 5, [own, 1 - own, own, 0, 0], CLASSES
    )
    cues = regions.evidence(Observation(120, 80, np.zeros(0), found, tokens[0]))
    np.testing.assert_allclose(cues[:2, :2], [[1, 0], [0, 0]], atol=0.15)  # the class's cover inside, and around
    np.testing.assert_allclose(cues[[0, 2], 9], [1, 0.5], atol=0.15)  # the share of the object that the box holds
    assert np.isfinite(cues).all()
    assert regions.evidence(Observation(120, 80, np.zeros(0), found[:0], tokens[0])).shape == (0, 14)


def test_rivals_see_rank_overlap_and_unlabelled_classes():
    found = sw.Detections([[0, 0, 10, 10], [0, 0, 10, 5], [50, 0, 60, 10]], [0.8, 0.4, 0.2], [0, 0, 0], CLASSES)
    others = sw.Detections([[50, 0, 60, 10]], [0.9], [0], ("kite",))
    cues = Rivals().evidence(Observation(100, 50, np.zeros(0), found, others=others))
    np.testing.assert_allclose(
        cues[:, [6, 9, 10, 17]].T, [np.log([1, 2, 3]), [0, 0.5, 0], [0, 1, 0], [0, 0, 0.9]], atol=1e-4
    )


@pytest.mark.parametrize("seed", range(5))
def test_rivals_are_finite_and_follow_their_boxes_in_any_order(seed):
    rng = np.random.default_rng(seed)
    corners = np.sort(rng.integers(0, 12, (30, 2, 2)), axis=1).reshape(-1, 4)
    found, order = (
        sw.Detections(corners, np.r_[0, 1, rng.random(28)], rng.integers(2, size=30), CLASSES),
        rng.permutation(30),
    )
    cues, shuffled, none = (
        Rivals().evidence(Observation(12, 12, np.zeros(0), one)) for one in (found, found[order], found[:0])
    )
    assert np.isfinite(cues).all() and none.shape == (0, 20)
    np.testing.assert_allclose(shuffled, cues[order], atol=1e-9)


def test_a_forest_s_arrays_predict_what_lightgbm_does():
    import lightgbm

    rng = np.random.default_rng(0)
    x, logits, weights = rng.normal(size=(900, 4)), rng.normal(size=600), rng.uniform(0.5, 2, 600)
    y = (x[:600, 0] * x[:600, 1] > 0) * rng.uniform(0.5, 1, 600)
    booster = lightgbm.train(_SETTINGS, lightgbm.Dataset(x[:600], y, weight=weights, init_score=logits), 300)
    forest = fit_forest(x[:600], y, logits, weights)
    np.testing.assert_allclose(forest.predict(x), booster.predict(x, raw_score=True), atol=1e-9)
    assert forest.predict(x).std() > 0.3
    with pytest.raises(ValueError, match="outside"):
        replace(forest, rights=forest.rights * 0)
    assert Forest(*(np.array([value]) for value in (0, -1, 0.5, 0))).predict(x[:1]) == 0.5
