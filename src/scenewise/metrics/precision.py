"""Average precision, recall and precision-recall curves of matched boxes."""

import numba
import numpy as np

from scenewise.arrays import Bools, Floats, Ints
from scenewise.metrics.curves import PrecisionRecall, precision_recall
from scenewise.metrics.matching import AT_50, Matches, Protocol

MAX_BOXES = 100
_RECALL_POINTS = np.linspace(0, 1, 101)


def average_precision(
    matches: Matches, protocol: Protocol = "coco", max_boxes: int = MAX_BOXES, repeats: Ints | None = None
) -> tuple[Floats, Floats]:
    """Return AP and the final recall, each of shape (classes, thresholds); NaN for a class with no truths.

    `coco` keeps the best `max_boxes` of each class and image, and averages interpolated precision at 101 recalls.
    The others keep every box and average at every recall, as the VOC devkit has since 2010. `repeats` (images,) counts
    each image that many times, which resamples a set without matching it again.
    """
    counts = np.ones_like(matches.image_ids) if repeats is None else repeats[matches.image_ids]
    if protocol == "coco":
        counts = counts * (matches.ranks < max_boxes)
    truth_counts = None if repeats is None else repeats[matches.truth_image_ids]
    totals = np.bincount(matches.truth_class_ids, truth_counts, matches.class_count).astype(np.int64)
    ap, recall = np.full((2, len(totals), matches.hit.shape[1]), np.nan)
    for class_id in np.flatnonzero(totals):
        order = matches.of_class(int(class_id))
        total = totals[class_id]
        precision = np.zeros((matches.hit.shape[1], total))
        recall[class_id] = _interpolate(matches.hit, matches.ignored, order, counts, precision) / total
        if protocol == "coco":
            precision = precision[:, np.searchsorted(np.arange(1, total + 1) / total, _RECALL_POINTS)]
        ap[class_id] = precision.mean(axis=1)
    return ap, recall


def class_curves(matches: Matches, protocol: Protocol) -> list[PrecisionRecall]:
    """Return each class's curve at the protocol's first threshold, over the boxes that its AP counts."""
    counted = ~matches.ignored[:, AT_50]
    if protocol == "coco":
        counted &= matches.ranks < MAX_BOXES
    curves = []
    for class_id, total in enumerate(np.bincount(matches.truth_class_ids, minlength=matches.class_count)):
        boxes = matches.of_class(class_id)
        boxes = boxes[counted[boxes]]
        curves.append(precision_recall(matches.scores[boxes], matches.hit[boxes, AT_50], total))
    return curves


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _interpolate(hit: Bools, ignored: Bools, order: Ints, counts: Ints, precision: Floats) -> Ints:
    """Set `precision[level, k]` to the best precision with more than k hits, and return the hits at each level."""
    levels = hit.shape[1]
    hits, alarms = np.zeros(levels, np.int64), np.zeros(levels, np.int64)
    for box in order:
        for _ in range(counts[box]):
            for level in range(levels):
                if hit[box, level]:
                    hits[level] += 1
                    precision[level, hits[level] - 1] = hits[level] / (hits[level] + alarms[level])
                elif not ignored[box, level]:
                    alarms[level] += 1
    for level in range(levels):
        for k in range(hits[level] - 1, 0, -1):
            precision[level, k - 1] = max(precision[level, k - 1], precision[level, k])
    return hits
