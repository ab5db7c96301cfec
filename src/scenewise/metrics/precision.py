"""Average precision, recall and precision-recall curves of matched boxes."""

import numpy as np

from scenewise.arrays import Bools, Floats, Ints
from scenewise.compiling import compiled
from scenewise.metrics.curves import PrecisionRecall, precision_recall
from scenewise.metrics.matching import AT_50, Matches, Protocol

MAX_BOXES = 100
_RECALL_POINTS = np.linspace(0, 1, 101)


def average_precision(
    matches: Matches, protocol: Protocol = "coco", max_boxes: int = MAX_BOXES, repeats: Ints | None = None
) -> tuple[Floats, Floats]:
    """Return AP and the final recall, each of shape (classes, thresholds); NaN for a class with no truths.

    `coco` keeps the best `max_boxes` of each class and image, and averages interpolated precision at 101 recalls.
    The others keep every box and average at every recall, as the VOC devkit has since 2010. `repeats` (draws, images)
    counts each image that many times, which resamples a set without matching it again; the results then have the
    draws as a first axis.
    """
    images = 1 + max(matches.image_ids.max(initial=0), matches.truth_image_ids.max(initial=0))
    draws = np.ones((1, images), np.int64) if repeats is None else np.ascontiguousarray(repeats)
    totals = [
        np.bincount(matches.truth_class_ids, draw[matches.truth_image_ids], matches.class_count) for draw in draws
    ]
    counted = matches.ranks < max_boxes if protocol == "coco" else np.ones(len(matches.ranks), bool)
    ap, recall = _sweep(
        (matches.hit, matches.ignored, counted, matches.image_ids, matches.order, matches.class_starts),
        draws,
        np.array(totals, np.int64),
        _RECALL_POINTS if protocol == "coco" else np.zeros(0),
    )
    return (ap[0], recall[0]) if repeats is None else (ap, recall)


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


@compiled(nogil=True)
def _sweep(
    boxes: tuple[Bools, Bools, Bools, Ints, Ints, Ints], draws: Ints, totals: Ints, recalls: Floats
) -> tuple[Floats, Floats]:
    """Return AP at these `recalls`, or with none at all of them, and the final recall: (draws, classes, thresholds).

    Most boxes are false alarms at every threshold, and cost one addition in each draw.
    """
    hit, ignored, counted, image_ids, order, class_starts = boxes
    levels = hit.shape[1]
    ap, recall = np.full((*totals.shape, levels), np.nan), np.full((*totals.shape, levels), np.nan)
    images, rows = np.empty(len(order), np.int64), np.empty(len(order), np.int64)
    hits, excused = np.empty(levels, np.int64), np.empty(levels, np.int64)
    for class_id in range(totals.shape[1]):
        count = 0
        for box in order[class_starts[class_id] : class_starts[class_id + 1]]:
            if counted[box]:
                found = skipped = 0
                for level in range(levels):
                    found, skipped = found + hit[box, level], skipped + ignored[box, level]
                images[count], rows[count] = image_ids[box], box if found or skipped else -1
                count += skipped < levels
        for draw in range(len(draws)):
            total, kept = totals[draw, class_id], 0
            if total == 0:
                continue
            precision = np.zeros((levels, total))
            hits[:], excused[:] = 0, 0
            for i in range(count):
                copies, box = draws[draw, images[i]], rows[i]
                kept += copies
                for level in range(levels if box >= 0 and copies else 0):
                    if hit[box, level]:
                        hits[level] += copies  # only the last copy counts, since the envelope covers the others
                        precision[level, hits[level] - 1] = hits[level] / (kept - excused[level])
                    elif ignored[box, level]:
                        excused[level] += copies
            for level in range(levels):
                ap[draw, class_id, level] = _mean_of_envelope(precision[level], recalls)
                recall[draw, class_id, level] = hits[level] / total
    return ap, recall


@compiled()
def _mean_of_envelope(precision: Floats, recalls: Floats) -> float:
    """Average the best precision at each of the `recalls` or beyond, given the precision at each hit."""
    best, whole, point = 0.0, 0.0, len(recalls) - 1
    for k in range(len(precision) - 1, -1, -1):
        best = max(best, precision[k])
        if not len(recalls):
            whole += best
        while point >= 0 and (k == 0 or recalls[point] > k / len(precision)):
            whole, point = whole + best, point - 1
    return whole / (len(recalls) or len(precision))
