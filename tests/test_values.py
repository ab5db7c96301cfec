import numpy as np
import pytest
from pycocotools import mask

from scenewise import boxes
from scenewise.dataset import Dataset, Labels, Sample
from scenewise.detections import Detections
from scenewise.errors import InputError

BOXES = [[0, 0, 10, 20], [5, 5, 15, 10], [1, 1, 2, 2]]


def test_iou_equals_pycocotools():
    xywh = np.random.default_rng(0).uniform(1, 50, (30, 4))
    xyxy = np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])
    np.testing.assert_allclose(boxes.iou(xyxy[:10], xyxy[10:]), mask.iou(xywh[:10], xywh[10:], [0] * 20))


def test_box_geometry():
    xyxy = boxes.as_boxes([[-2, 4, 10, 30], [3, 3, 3, 3]])
    assert boxes.sizes(xyxy).tolist() == [[12, 26], [0, 0]]
    assert boxes.centres(xyxy).tolist() == [[4, 17], [3, 3]]
    assert boxes.areas(xyxy).tolist() == [312, 0]
    assert boxes.clip(xyxy, 8, 20)[0].tolist() == [0, 4, 8, 20]
    assert boxes.iou(xyxy, xyxy)[1, 1] == 0
    assert boxes.as_boxes([]).shape == (0, 4)


@pytest.mark.parametrize("bad", [[[0, 0, 1]], [0, 0, 1, 1], [[0, 0, np.nan, 1]], [[2, 0, 1, 1]]])
def test_bad_boxes_are_refused(bad):
    with pytest.raises(InputError):
        boxes.as_boxes(bad)


def test_detections_sort_stably_and_keep_their_columns_together():
    found = Detections(BOXES, [0.2, 0.9, 0.2], [0, 1, 1], ("cat", "dog"))
    assert found.best_first().xyxy.tolist() == [BOXES[1], BOXES[0], BOXES[2]]
    assert found.best_first().labels == ["dog", "cat", "dog"]
    assert found[found.scores > 0.5].labels == ["dog"]
    assert found.with_scores(np.ones(3)).scores.tolist() == [1, 1, 1]


@pytest.mark.parametrize(("scores", "ids"), [([1, 1], [0, 0, 0]), ([1, 1, np.inf], [0, 0, 0]), ([1, 1, 1], [0, 0, 1])])
def test_bad_detections_are_refused(scores, ids):
    with pytest.raises(InputError):
        Detections(BOXES, scores, ids, ("cat",))


def test_a_data_set_counts_and_picks_classes():
    labels = Labels(BOXES, [0, 1, 2], crowd=[0, 1, 0], area=[7, 8, 9])
    dataset = Dataset(("a", "b", "c"), (Sample("x.jpg", None, 20, 20, labels),), category_ids=(4, 5, 6))
    assert dataset.box_counts().tolist() == [1, 0, 1]
    picked = dataset.with_classes(["c", "a"])
    assert picked.category_ids == (6, 4)
    assert picked.samples[0].labels.class_ids.tolist() == [1, 0]
    assert picked.samples[0].labels.area.tolist() == [7, 9]
    with pytest.raises(InputError, match="a, b, c"):
        dataset.with_classes(["d"])


def test_bad_data_sets_are_refused():
    with pytest.raises(InputError, match="share a name"):
        Dataset(("a", "a"), ())
    with pytest.raises(InputError, match=r"x\.jpg"):
        Dataset(("a",), (Sample("x.jpg", None, 0, 0, Labels(BOXES, [0, 0, 1])),))
    with pytest.raises(InputError, match="crowd"):
        Labels(BOXES, [0, 0, 0], crowd=[1])
