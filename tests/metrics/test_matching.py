import numpy as np
import pytest

from scenewise.boxes import areas, intersections, iou
from scenewise.dataset import Labels
from scenewise.detections import Detections
from scenewise.errors import InputError
from scenewise.metrics.matching import IOU_THRESHOLDS, match


def slow_verdicts(truth: Labels, found: Detections, threshold: float, protocol: str) -> list[str]:
    """The matcher's twin, for one image and one threshold."""
    same_class = found.class_ids[:, None] == truth.class_ids
    overlap = iou(found.xyxy, truth.xyxy) * same_class
    inside = intersections(found.xyxy, truth.xyxy) / np.maximum(areas(found.xyxy), 1e-12)[:, None] * same_class
    regions = truth.crowd if protocol == "voc" else truth.ignored
    verdicts, taken = ["alarm"] * len(found), set()
    for box in np.argsort(-found.scores, kind="stable"):
        near = [j for j in np.flatnonzero(overlap[box] >= threshold) if not regions[j]]
        if protocol == "coco":
            near = [j for j in reversed(near) if j not in taken]
        best = max(near, key=overlap[box].__getitem__, default=None)
        if best is not None and truth.difficult[best]:
            verdicts[box] = "ignored"
        elif best is not None and best not in taken:
            verdicts[box] = "hit"
            taken.add(best)
        elif (inside[box, regions] >= threshold).any():
            verdicts[box] = "ignored"
    return verdicts


@pytest.mark.parametrize("protocol", ["coco", "voc"])
@pytest.mark.parametrize("seed", range(3))
def test_kernel_equals_its_slow_twin(random_case, seed, protocol):
    dataset, detections = random_case(seed)
    truths = [sample.labels for sample in dataset.samples]
    matches = match(truths, detections, protocol)
    assert matches.hit.any() and matches.ignored.any()
    for level, threshold in enumerate(IOU_THRESHOLDS):
        pairs = zip(truths, detections, strict=True)
        expected = np.array([verdict for pair in pairs for verdict in slow_verdicts(*pair, threshold, protocol)])
        np.testing.assert_array_equal(matches.hit[:, level], expected == "hit")
        np.testing.assert_array_equal(matches.ignored[:, level], expected == "ignored")


def test_only_coco_lets_a_box_take_its_second_choice():
    truth = Labels([[0, 0, 10, 10], [2, 0, 12, 10]], [0, 0])
    found = Detections([[0, 0, 10, 10]] * 2, [0.4, 0.9], [0, 0], ("cat",))
    assert match([truth], [found], "coco").hit[:, 0].tolist() == [True, True]
    assert match([truth], [found], "voc").hit[:, 0].tolist() == [False, True]


def test_no_images_give_no_rows():
    assert match([], []).hit.shape == (0, 10)


def test_unequal_lists_are_refused():
    with pytest.raises(InputError, match="labels for 1 images, but detections for 0"):
        match([Labels([], [])], [])
