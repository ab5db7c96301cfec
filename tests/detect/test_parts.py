from itertools import islice

import numpy as np
import pytest
import torch
from PIL import Image

from scenewise.boxes import areas, iou
from scenewise.dataset import Dataset, Labels, Sample
from scenewise.detect.base import Job
from scenewise.detect.deep.cache import _views_with_pixels
from scenewise.detect.deep.dense import assign, overlaps
from scenewise.detect.deep.geometry import cell_centres
from scenewise.detect.deep.head import Head
from scenewise.detect.deep.plan import make_plan
from scenewise.detect.deep.refiner import Refiner
from scenewise.detect.deep.views import views_of
from scenewise.detect.suppression import merge, soften
from scenewise.detections import Detections
from scenewise.features import runtime
from scenewise.features.windows import PATCH, Sampling
from scenewise.progress import silent


def random_boxes(rng, count, extent=20, sides=(3, 10)):
    corners = rng.uniform(0, extent, (count, 2))
    return np.hstack([corners, corners + rng.uniform(*sides, (count, 2))])


@pytest.mark.parametrize("seed", range(10))
def test_suppression_equals_its_slow_twin(seed):
    rng = np.random.default_rng(seed)
    found = Detections(random_boxes(rng, 80), rng.random(80), rng.integers(2, size=80), ("a", "b"))
    overlap = iou(found.xyxy, found.xyxy) * (found.class_ids[:, None] == found.class_ids)
    waiting, kept, boxes, softened = list(np.argsort(-found.scores)), [], [], []
    while waiting:
        best = waiting[0]
        voters = [other for other in waiting if overlap[best, other] > 0.4]
        boxes.append(np.average(found.xyxy[voters], 0, found.scores[voters] * overlap[best, voters] ** 2))
        softened.append(found.scores[best] * np.exp(-2 * overlap[best, kept].max(initial=0) ** 2))
        kept.append(best)
        waiting = [other for other in waiting if other not in voters]
    np.testing.assert_allclose(merge(found, 0.4).xyxy, boxes, atol=1e-6)
    np.testing.assert_array_equal(merge(found, 0.4).scores, found.scores[kept])
    np.testing.assert_allclose(soften(found, 0.4).scores, sorted(softened, reverse=True))


@pytest.mark.parametrize("seed", range(10))
def test_every_object_gets_cells_whose_targets_give_its_box_back(seed):
    rng = np.random.default_rng(seed)
    corners = np.array([[0, 0], [6, 1], [1, 6], [7, 7]]) + rng.random((4, 2))
    boxes = np.hstack([corners, corners + np.exp(rng.uniform(-2, 1.3, (4, 2)))])
    targets = assign(Labels(boxes, range(4), difficult=[0, 0, 0, 1]), 12, 13)
    points = cell_centres(12, 13)
    assert set(targets.class_ids) == {0, 1, 2}
    decoded = np.tile(points[targets.cells], 2) + targets.distances * [-1, -1, 1, 1]
    np.testing.assert_allclose(decoded, boxes[targets.class_ids], atol=1e-5)
    assert len(targets.unsure) and (points[targets.unsure] > 6.5).all()


def test_overlaps_of_distances_equal_overlaps_of_boxes():
    a, b = np.random.default_rng(0).uniform(0.1, 5, (2, 30, 4))
    plain, generalised = overlaps(torch.tensor(a), torch.tensor(b))
    np.testing.assert_allclose(plain, iou(a * [-1, -1, 1, 1], b * [-1, -1, 1, 1]).diagonal())
    assert (generalised <= plain + 1e-12).all() and (generalised < plain - 0.01).any()


@pytest.mark.parametrize("sampling", [Sampling(300), Sampling(64, 4000)])
def test_labels_follow_the_pixels_through_every_view(sampling):
    pixels = np.zeros((600, 800, 3), dtype=np.uint8)
    pixels[100:220, 130:290, 0] = 255
    labels = Labels([[130, 100, 290, 220]], [0])
    checked = 0
    for view in islice(views_of(Image.fromarray(pixels), labels, sampling, np.random.default_rng(0)), 25):
        y, x = np.nonzero(view.pixels[..., 0].astype(int) - view.pixels[..., 1] > 90)
        if len(view.labels) and areas(view.labels.xyxy)[0] > 1:
            np.testing.assert_allclose(
                [x.min(), y.min(), x.max() + 1, y.max() + 1], view.labels.xyxy[0] * PATCH, atol=1.5
            )
            checked += 1
    assert checked > 15


def test_the_exported_networks_compute_what_was_trained(monkeypatch):
    monkeypatch.setattr(runtime, "has_bfloat16", lambda: False)
    rng = np.random.default_rng(0)
    scales = np.full(16, 0.04, dtype=np.float32)
    tokens = rng.integers(-60, 60, (1, 7, 4, 16), dtype=np.int8)
    crops = rng.uniform(0, 255, (5, 48, 48, 3)).astype("f4"), rng.uniform(-60, 60, (5, 12, 12, 16)).astype("f4")
    for network, inputs in [(Head(scales, 3), (tokens,)), (Refiner(scales, 3), crops)]:
        exported = runtime.Network(network.to_onnx())(*inputs)
        for ours, theirs in zip(exported, network(*map(torch.from_numpy, inputs)), strict=True):
            np.testing.assert_allclose(ours, theirs.detach(), atol=1e-4)


def plan_for(width, height, side, count=200):
    samples = tuple(Sample(str(i), None, width, height, Labels([[0, 0, side, side]], [0])) for i in range(count))
    return make_plan(Job(Dataset(("a",), samples), [np.arange(4)], False, "normal", 0, None, silent))


def test_the_resolution_follows_the_objects_and_not_the_pixels():
    assert plan_for(6000, 4000, 2000) == plan_for(600, 400, 200)
    assert plan_for(600, 400, 200).sampling.whole < plan_for(600, 400, 35).sampling.whole
    assert not plan_for(600, 400, 35).sampling.tiled
    assert plan_for(6000, 4000, 40).sampling.tiled > 30_000
    assert not plan_for(320, 240, 3).sampling.tiled  # there is no more detail to be had


def test_tiles_are_planned_for_the_pixels_that_there_are():
    assert plan_for(640, 480, 5).sampling.tiled == 64 * 48


@pytest.mark.parametrize(("sampling", "index"), [(Sampling(1024), 0), (Sampling(1024, 9000), 1)])
def test_a_large_set_keeps_the_pixels_that_the_refiner_can_use(sampling, index):
    labels = [Labels([[0, 0, 9, 9]] * (i % 2), [int(i == 7)] * (i % 2)) for i in range(6000)]
    dataset = Dataset(("common", "rare"), tuple(Sample("", None, 9, 9, boxes) for boxes in labels))
    kept = _views_with_pixels(dataset, np.full(6000, 2), sampling, np.random.default_rng(0))
    assert (7, index) in kept and 900 < len(kept) < 1100
    assert all(image % 2 and view == index for image, view in kept)
