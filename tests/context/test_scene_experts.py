from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from scenewise.context.base import Observation, PresenceModel, Scenes
from scenewise.context.classified_presence import (
    ClassifiedPresence,
    fit_presence_bayes,
    fit_presence_mixture,
    fit_presence_stumps,
)
from scenewise.context.layout import Layout, fit_layout
from scenewise.context.scene import SceneGraph, fit_scene
from scenewise.dataset import Dataset, Labels, Sample
from scenewise.detections import Detections
from scenewise.errors import InputError
from scenewise.io.archive import read_archive, write_archive
from scenewise.learn.boosting import Stumps
from scenewise.learn.classifier import Classifier
from scenewise.learn.committee import Committee
from scenewise.learn.gaussians import Gaussians, Mixtures

CLASSES = ("car", "sign", "keyboard", "unseen")
RATES = np.array([[0.05, 0.1, 0.9, 0], [0.8, 0.6, 0.05, 0]])
OFFICE, STREET = GISTS = np.array([[-2.0, 2, 0], [2, -2, 0]])
PRESENCE = [fit_presence_bayes, fit_presence_mixture, fit_presence_stumps, fit_scene]


def box(x, y, side=10):
    return [x - side / 2, y - side / 2, x + side / 2, y + side / 2]


def scenes_of(labels, gists=None, names=None, classes=CLASSES):
    samples = [Sample(str(i), None, 200, 200, own, scene=names and names[i]) for i, own in enumerate(labels)]
    gists = np.ones((len(labels), 3)) if gists is None else gists
    return Scenes(Dataset(classes, tuple(samples)), gists, np.arange(len(labels)))


def places(named=0, count=1000):
    """Offices and streets in turn, with classes at `RATES`. The first few are `named`."""
    rng, kinds = np.random.default_rng(0), np.arange(count) % 2
    ids = [np.flatnonzero(rng.random(4) < RATES[kind]) for kind in kinds]
    names = [("office", "street")[kind] if i < named else None for i, kind in enumerate(kinds)]
    return scenes_of([Labels([box(50, 50)] * len(own), own) for own in ids], rng.normal(GISTS[kinds]), names)


def seen(class_ids, scores, boxes=None, gist=OFFICE, classes=CLASSES):
    boxes = [box(50, 50)] * len(scores) if boxes is None else boxes
    return Observation(200, 200, gist, Detections(boxes, scores, class_ids, classes))


@pytest.fixture(scope="module")
def graph():
    return fit_scene(places(named=1000))


@pytest.mark.parametrize("fit", PRESENCE)
def test_presence_recovers_each_scenes_rates(fit):
    expert = fit(places())
    assert isinstance(expert, PresenceModel)
    np.testing.assert_allclose(np.exp([expert.log_probabilities(gist) for gist in GISTS]), RATES, atol=0.12)
    car, keyboard = expert.evidence(seen([0, 2], [0.5, 0.5]))[:, 0]
    assert car < keyboard - 1.5


@pytest.mark.parametrize("named", [1000, 12])
def test_named_scenes_keep_their_names_and_the_rest_add_their_counts(named):
    graph = fit_scene(places(named))
    assert graph.names == ("office", "street") and not graph.latent
    np.testing.assert_allclose(graph.rates, RATES, atol=0.05)
    assert graph.name_scene(seen([], [], gist=STREET)) == ("street", pytest.approx(1, abs=0.05))


def test_latent_scenes_are_named_after_their_objects():
    graph = fit_scene(places())
    assert graph.latent and len(graph.names) == 2
    assert graph.name_scene(seen([], [], gist=STREET))[0].endswith("(car, sign)")


def test_boxes_decide_a_scene_that_the_gist_leaves_open(graph):
    with_car, with_keyboard = (seen([1, other], [0.3, 0.95], gist=np.zeros(3)) for other in (0, 2))
    assert [graph.name_scene(image)[0] for image in (with_car, with_keyboard)] == ["street", "office"]
    assert graph.evidence(with_car)[0, 0] > 0 > graph.evidence(with_keyboard)[0, 0]


def test_an_oracle_adds_about_the_scenes_odds_ratio_to_a_lone_box(graph):
    car, (office, street) = seen([0], [0.5]).candidates, np.where(np.eye(2), 0, -np.inf)
    ratio = np.log(0.05 / 0.95) - np.log(0.425 / 0.575)
    assert graph.evidence_given(office, car)[0, 0] == pytest.approx(ratio, abs=0.35)
    assert graph.evidence_given(street, car)[0, 0] > 1
    for belief in (np.zeros(3), np.full(2, -np.inf), np.array([0, np.nan])):
        with pytest.raises(InputError, match="each of the 2 scenes"):
            graph.evidence_given(belief, car)


def test_a_hundred_weak_boxes_are_no_surer_than_one(graph):
    one, many = (seen([0] * count, [0.05] * count) for count in (1, 100))
    alone, together = (expit(graph.beliefs(np.zeros(2), image.candidates).present) for image in (one, many))
    np.testing.assert_allclose(together, alone)
    assert together[0] < 0.3 and (graph.evidence(many) < -1.5).all()


def signs_over_cars(count, planted=True):
    """Signs are half a car's size. They stand just above it, or else anywhere that they could have."""
    spots = np.random.default_rng(0).uniform(40, 160, (count, 2, 2))
    return scenes_of(
        [Labels([box(*car, 20), box(*(car if planted else other) - [0, 25])], [0, 1]) for car, other in spots]
    )


def sign_cues(layout, car_score=0.9):
    boxes = [box(100, 100, 20), box(100, 75), box(100, 125), box(30, 75)]
    return layout.evidence(seen([0, 1, 1, 1], [car_score, 0.05, 0.05, 0.05], boxes))[1:]


def test_layout_recovers_a_planted_offset_and_credits_nothing_to_sizes_that_never_vary():
    layout = fit_layout(signs_over_cars(300))
    above, below, aside = cues = sign_cues(layout)
    assert above[0] > 2 and below[0] < -1 and aside[0] < -1
    np.testing.assert_allclose(cues[:, 2], 0, atol=1e-6)
    np.testing.assert_allclose(sign_cues(layout, 0.3), cues / 3)


def test_layout_recovers_containment_and_relative_size():
    rng = np.random.default_rng(0)
    cars = np.column_stack([rng.uniform(40, 160, (300, 2)), np.exp(rng.uniform(2, 4.4, 300))])
    layout = fit_layout(scenes_of([Labels([box(x, y, s), box(x, y, s / 2.4)], [0, 1]) for x, y, s in cars]))
    boxes = [box(100, 100, 48), box(100, 100, 20), box(30, 30, 20), box(30, 30, 48)]
    _, inside, outside, large = layout.evidence(seen([0, 1, 1, 1], [0.9, 0.05, 0.05, 0.05], boxes))
    assert inside[1] > 1 > -1 > outside[1] and outside[2] > 1 > -1 > large[2]


def test_chance_few_examples_and_near_duplicates_give_next_to_no_layout():
    assert np.abs(sign_cues(fit_layout(signs_over_cars(1000, planted=False)))).max() < 0.3
    assert np.abs(sign_cues(fit_layout(signs_over_cars(3)))).max() < 0.5
    assert not sign_cues(fit_layout(replace(signs_over_cars(300), groups=np.arange(300) % 2))).any()


def test_layout_keeps_only_the_pairs_seen_among_a_thousand_classes_in_a_crowd():
    classes, rng = tuple(map(str, range(1000))), np.random.default_rng(0)
    boxes, ids = [box(*spot) for spot in rng.uniform(0, 200, (3000, 2))], np.tile([5, 999], 1500)
    layout = fit_layout(scenes_of([Labels(boxes, ids)] * 3, classes=classes))
    np.testing.assert_array_equal(layout.pairs, [5005, 5999, 999005, 999999])
    assert np.abs(layout.evidence(seen(ids, rng.random(3000), boxes, classes=classes))).max() < 0.1


@pytest.mark.parametrize("fit", [*PRESENCE, fit_layout])
@pytest.mark.parametrize(
    "scenes",
    [places(count=1), places(1, 30), scenes_of([Labels([], [])] * 30), scenes_of([Labels([[3] * 4] * 2, [0, 1])] * 30)],
)
def test_degenerate_sets_and_candidates_give_finite_evidence(fit, scenes):
    expert = fit(scenes)
    for image in (seen([], []), seen([0, 1, 3, 3], [0, 1, 7, -2], [[3] * 4] * 4)):
        evidence = expert.evidence(image)
        assert evidence.ndim == 2 and len(evidence) == len(image.candidates) and np.isfinite(evidence).all()


@pytest.mark.parametrize("fit", [*PRESENCE, fit_layout])
def test_the_model_file_holds_each_expert(tmp_path, fit):
    stored = (ClassifiedPresence, SceneGraph, Layout, Classifier, Committee, Stumps, Mixtures, Gaussians)
    kinds, expert, image = {kind.__name__: kind for kind in stored}, fit(places(count=80)), seen([0, 1], [0.6, 0.4])
    write_archive(tmp_path / "expert", expert, kinds)
    np.testing.assert_array_equal(read_archive(tmp_path / "expert", kinds).evidence(image), expert.evidence(image))
