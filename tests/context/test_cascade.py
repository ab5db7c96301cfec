from dataclasses import replace

import numpy as np
import pytest

from scenewise.context.base import Scenes
from scenewise.context.cascade import LOSS, fit_cascade
from scenewise.dataset import Dataset, Labels, Sample
from scenewise.detections import Detections

CLASSES = ("car", "sign", "keyboard", "mug", "boat", "buoy", "rare", "unseen")
SIDES = np.geomspace(5, 80, 17)


def world(count, seed, strays=0.0):
    """Three places with two classes each, at the horizon. The gist tells both. A stray ignores them."""
    rng, samples, gists = np.random.default_rng(seed), [], []
    for index in range(count):
        place, horizon = rng.integers(3), rng.uniform(30, 70)
        ids, rows, sides = 2 * place + np.arange(2), rng.normal(horizon, 4, 2), 20 * np.exp(rng.normal(0, 0.15, 2))
        if rng.random() < 2 * strays:
            ids[0], rows[0] = rng.integers(6), rng.uniform(10, 90)
        ids[1] = 6 if index < 3 else ids[1]
        xyxy = np.column_stack([100 - sides / 2, rows - sides / 2, 100 + sides / 2, rows + sides / 2])
        samples.append(Sample(str(index), None, 200, 100, Labels(xyxy, ids)))
        gists.append(rng.normal([*np.eye(3)[place], horizon / 10], 0.1))
    return Scenes(Dataset(CLASSES, tuple(samples)), np.array(gists), np.arange(count))


def work(width, height, focus):
    """A detector that takes 100 ms, spread evenly over six classes, some sizes and the rows."""
    if focus is None:
        return 100.0
    rows = focus.rows_for(np.arange(6)[:, None], SIDES).clip(0, height)
    return 100 * np.diff(rows).clip(0).mean() / height


def held(cascade, scenes):
    pairs = zip(scenes.gists, scenes.dataset.samples, strict=True)
    return np.array([cascade.focus(g, s.width, s.height).holds(s.labels.xyxy, s.labels.class_ids) for g, s in pairs])


@pytest.fixture(scope="module")
def scenes():
    return world(400, 0)


@pytest.fixture(scope="module")
def cascade(scenes):
    return fit_cascade(scenes, {}, work, gist_work=1)


def test_it_saves_what_it_counted_and_keeps_new_objects(cascade):
    new = world(1000, 1)
    assert 1 - held(cascade, new).mean() <= LOSS
    after = np.mean([work(200, 100, cascade.focus(gist, 200, 100)) for gist in new.gists[:200]])
    assert cascade.speedup > 4 and 100 / (after + 1.2) == pytest.approx(cascade.speedup, rel=0.25)


def test_the_focus_follows_the_place_the_horizon_and_the_image_s_size(cascade):
    for place, horizon, zoom in [(0, 35, 1), (2, 65, 1), (1, 40, 7)]:
        focus = cascade.focus(np.array([*np.eye(3)[place], horizon / 10]), 200 * zoom, 100 * zoom)
        assert np.flatnonzero(focus.wanted[:6]).tolist() == [2 * place, 2 * place + 1]
        rows, sides = np.array([horizon, horizon - 32, horizon + 32, horizon]), np.array([20, 20, 20, 3])
        xyxy = zoom * np.column_stack([0 * sides, rows - sides / 2, sides, rows + sides / 2])
        assert focus.holds(xyxy, np.full(4, 2 * place)).tolist() == [True, False, False, False]


def test_a_class_with_few_boxes_is_searched_everywhere(cascade, scenes):
    assert (cascade.focus(scenes.gists[9], 200, 100).rows[6:] == [-np.inf, np.inf]).all()


def test_where_strays_are_common_it_keeps_them():
    cascade = fit_cascade(world(400, 2, strays=0.05), {}, work, gist_work=0)
    assert cascade is None or 1 - held(cascade, world(1000, 3, strays=0.05)).mean() <= LOSS


def test_a_confident_stray_is_kept_when_weak_detections_outnumber_it(scenes):
    odd = Labels([[90, 80, 110, 100]], [0])
    samples = list(scenes.dataset.samples)
    position = next(i for i, s in enumerate(samples) if s.labels.class_ids[0] == 0 and s.labels.xyxy[0, 3] < 50)
    samples[position] = replace(samples[position], labels=odd)
    scenes = replace(scenes, dataset=replace(scenes.dataset, samples=tuple(samples)))
    for score in (0.2, 0.9):
        found = {
            i: Detections(s.labels.xyxy, [score if i == position else 0.2] * len(s.labels), s.labels.class_ids, CLASSES)
            for i, s in enumerate(samples)
        }
        focus = fit_cascade(scenes, found, work, gist_work=0).focus(scenes.gists[position], 200, 100)
        lenient = replace(odd, xyxy=odd.xyxy - [0, 4, 0, 4])  # the final models differ a little from the fold's
        assert focus.holds(lenient.xyxy, odd.class_ids)[0] == (score > 0.5)


def test_a_dear_gist_pays_only_if_the_experts_need_it_anyway(scenes):
    assert fit_cascade(scenes, {}, work, gist_work=90) is None
    assert 1.2 < fit_cascade(scenes, {}, work, gist_work=90, gist_is_shared=True).speedup < 190 / 90


def test_there_is_none_without_enough_to_go_on(scenes):
    assert fit_cascade(world(1, 0), {}, work, gist_work=0) is None
    assert fit_cascade(world(100, 0), {}, work, gist_work=0) is None
    assert fit_cascade(replace(scenes, groups=scenes.groups % 20), {}, work, gist_work=0) is None
    assert fit_cascade(scenes, {}, lambda *_: 100.0, gist_work=0) is None


def test_a_constant_gist_rules_out_no_class(scenes):
    cascade = fit_cascade(replace(scenes, gists=np.ones((400, 4))), {}, work, gist_work=0)
    assert cascade.focus(np.ones(4), 200, 100).wanted.all()
