"""Which detections found a true box: one greedy matcher for COCO's rule and the PASCAL VOC devkit's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numba
import numpy as np
from numpy.typing import NDArray

from scenewise.arrays import Bools, Floats, Ints
from scenewise.boxes import areas
from scenewise.dataset import Labels
from scenewise.detections import Detections
from scenewise.errors import InputError

Protocol: TypeAlias = Literal["coco", "voc"]

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
AT_50, AT_75 = 0, 5
ALL_AREAS = (0.0, np.inf)


@dataclass(frozen=True, eq=False)
class Matches:
    """The verdict on the n boxes of all images, concatenated in the order given.

    `hit` and `ignored` have shape (n, 10), a column for each of `IOU_THRESHOLDS`; a box that is neither is a false
    alarm. `image_ids` (n,) are positions in the list of images. `ranks` (n,) count the better boxes of the same
    class and image. `order[class_starts[c] : class_starts[c + 1]]` are the boxes of class c, best first.
    `truth_image_ids` and `truth_class_ids` describe the true boxes that had to be found.
    """

    hit: Bools
    ignored: Bools
    image_ids: Ints
    ranks: Ints
    order: Ints
    class_starts: Ints
    truth_image_ids: Ints
    truth_class_ids: Ints


def match(truths: Sequence[Labels], detections: Sequence[Detections], protocol: Protocol = "coco") -> Matches:
    """Match every box, best first, to the true boxes of its class and image. Ties in score keep their order.

    Under `coco` a box takes the best-overlapping truth that is still free, and difficult boxes count as crowds.
    Under `voc` it may take only its best-overlapping truth, and is ignored if that one is difficult. Under both, a
    box that found nothing is ignored if it lies within a crowd. COCO's cap of 100 boxes is left to the scoring.
    """
    return match_by_area(truths, detections, protocol, [ALL_AREAS])[0]


def match_by_area(
    truths: Sequence[Labels],
    detections: Sequence[Detections],
    protocol: Protocol,
    area_ranges: Sequence[tuple[float, float]],
) -> list[Matches]:
    """Return `match` for each range of areas (square pixels, both ends included), sorting the boxes only once.

    Truths outside the range need not be found, and boxes outside it that found nothing are ignored.
    """
    if len(truths) != len(detections):
        raise InputError(f"there are labels for {len(truths)} images, but detections for {len(detections)}")
    truth = Labels(*_joined(truths, "xyxy", "class_ids", "crowd", "difficult", "area"))
    truth_image_ids = _image_ids(truths)
    starts = np.searchsorted(truth_image_ids, np.arange(len(truths) + 1))
    regions = truth.crowd if protocol == "voc" else truth.ignored

    xyxy, scores, class_ids = _joined(detections, "xyxy", "scores", "class_ids")
    found = Detections(xyxy, scores, class_ids, detections[0].classes if detections else ())
    image_ids = _image_ids(detections)
    order = np.lexsort((-found.scores, found.class_ids))
    class_starts = np.searchsorted(found.class_ids[order], np.arange(len(found.classes) + 1))
    ranks = _ranks(order, image_ids * len(found.classes) + found.class_ids)

    area = areas(found.xyxy)
    matches = []
    for low, high in area_ranges:
        wanted = ~truth.ignored & (truth.area >= low) & (truth.area <= high)
        hit, ignored = _claim(
            (found.xyxy, found.class_ids, image_ids, order),
            (truth.xyxy, truth.class_ids, starts, wanted, truth.ignored, regions),
            protocol == "voc",
        )
        ignored |= ~hit & ((area < low) | (area > high))[:, None]
        matches.append(
            Matches(
                hit, ignored, image_ids, ranks, order, class_starts, truth_image_ids[wanted], truth.class_ids[wanted]
            )
        )
    return matches


def _joined(images: Sequence[Labels] | Sequence[Detections], *columns: str) -> list[NDArray[Any]]:
    return [np.concatenate([getattr(image, column) for image in images] or [[]]) for column in columns]


def _image_ids(images: Sequence[Labels] | Sequence[Detections]) -> Ints:
    return np.repeat(np.arange(len(images)), [len(image) for image in images])


def _ranks(order: Ints, groups: Ints) -> Ints:
    """Return how many boxes of the same group come before each box in `order`."""
    grouped = order[np.argsort(groups[order], kind="stable")]
    ranks = np.empty_like(order)
    ranks[grouped] = np.arange(len(order)) - np.searchsorted(groups[grouped], groups[grouped])
    return ranks


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _claim(
    found: tuple[Floats, Ints, Ints, Ints], truth: tuple[Floats, Ints, Ints, Bools, Bools, Bools], nearest_only: bool
) -> tuple[Bools, Bools]:
    """Let each box in `order` claim a truth at each threshold; return whether that was a wanted one, or another.

    Image i owns the truths from `starts[i]` to `starts[i + 1]`. A `reusable` truth can be claimed many times.
    Overlap with one of the `regions` is measured against the box's own area instead of the union.
    """
    xyxy, class_ids, image_ids, order = found
    truth_xyxy, truth_class_ids, starts, wanted, reusable, regions = truth
    hit = np.zeros((len(xyxy), len(IOU_THRESHOLDS)), np.bool_)
    ignored = np.zeros((len(xyxy), len(IOU_THRESHOLDS)), np.bool_)
    taken = np.zeros((len(truth_xyxy), len(IOU_THRESHOLDS)), np.bool_)
    near, overlaps = np.empty(len(truth_xyxy), np.int64), np.empty(len(truth_xyxy), np.float64)
    for box in order:
        x0, y0, x1, y1 = xyxy[box, 0], xyxy[box, 1], xyxy[box, 2], xyxy[box, 3]
        count, nearest = 0, -1
        for j in range(starts[image_ids[box]], starts[image_ids[box] + 1]):
            if truth_class_ids[j] != class_ids[box]:
                continue
            u0, v0, u1, v1 = truth_xyxy[j, 0], truth_xyxy[j, 1], truth_xyxy[j, 2], truth_xyxy[j, 3]
            shared = max(min(x1, u1) - max(x0, u0), 0.0) * max(min(y1, v1) - max(y0, v0), 0.0)
            area = (x1 - x0) * (y1 - y0)
            whole = area if regions[j] else area + (u1 - u0) * (v1 - v0) - shared
            if shared > 0 and shared / whole >= IOU_THRESHOLDS[0]:
                near[count], overlaps[count] = j, shared / whole
                if not regions[j] and (nearest < 0 or overlaps[count] > overlaps[nearest]):
                    nearest = count
                count += 1
        for level in range(len(IOU_THRESHOLDS) if count else 0):
            best, best_overlap = -1, 0.0
            for k in range(count):
                j = near[k]
                if overlaps[k] < IOU_THRESHOLDS[level] or taken[j, level]:
                    continue
                if nearest_only and k != nearest and not regions[j]:
                    continue
                # Any wanted truth beats any other. Of equals the last wins, as in pycocotools.
                if best < 0 or (wanted[j] if wanted[j] != wanted[best] else overlaps[k] >= best_overlap):
                    best, best_overlap = j, overlaps[k]
            if best >= 0:
                taken[best, level] = not reusable[best]
                hit[box, level], ignored[box, level] = wanted[best], not wanted[best]
    return hit, ignored
