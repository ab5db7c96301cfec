"""Turning many overlapping boxes for one object into one."""

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.detections import Detections
from scenewise.lanes import kernel

DECAY_WIDTH = 0.5
_GRID = 64


def merge(found: Detections, overlap: float) -> Detections:
    """Return the survivors of greedy non-maximum suppression within each class, best first.

    Each moves to the mean of the boxes that it suppressed, weighted by score and squared IoU (box voting).
    """
    found = found.best_first()
    xyxy, kept, _ = _sweep(found.xyxy, found.scores, found.class_ids, overlap)
    return Detections(xyxy[kept], found.scores[kept], found.class_ids[kept], found.classes)


def soften(found: Detections, overlap: float) -> Detections:
    """Return `merge`, with each survivor's score lowered for its largest IoU with a better one, best first.

    This is Gaussian soft suppression (Bodla et al. 2017) in one step: objects that touch are demoted, but not lost.
    """
    found = found.best_first()
    xyxy, kept, crowding = _sweep(found.xyxy, found.scores, found.class_ids, overlap)
    scores = found.scores * np.exp(-(crowding**2) / DECAY_WIDTH)
    return Detections(xyxy[kept], scores[kept], found.class_ids[kept], found.classes).best_first()


@kernel
def _squares(xyxy: Floats) -> tuple[Ints, Ints, Ints]:
    """Lay a grid over the boxes, so that each is compared only with those near it.

    Return each box's first and last column and row, and the boxes in each square: `members[starts[k] : starts[k + 1]]`.
    """
    ranges, low = np.zeros(xyxy.shape, np.int64), xyxy.min()
    side = max(np.mean(xyxy[:, 2:] - xyxy[:, :2]), (xyxy.max() - low) / (_GRID - 1), 1e-9)
    ranges[:] = (xyxy - low) / side
    starts = np.zeros(_GRID * _GRID + 2, np.int64)
    for left, top, right, bottom in ranges:
        for row in range(top, bottom + 1):
            starts[row * _GRID + left + 2 : row * _GRID + right + 3] += 1
    starts = np.cumsum(starts)
    members = np.empty(starts[-1], np.int64)
    for box, (left, top, right, bottom) in enumerate(ranges):
        for row in range(top, bottom + 1):
            for square in range(row * _GRID + left + 1, row * _GRID + right + 2):
                members[starts[square]] = box
                starts[square] += 1
    return ranges, starts, members


@kernel
def _sweep(xyxy: Floats, scores: Floats, class_ids: Ints, overlap: float) -> tuple[Floats, Ints, Floats]:
    """For boxes sorted best first, return the voted edges, who survives, and the largest IoU with a better survivor."""
    count = len(xyxy)
    voted, alive, crowding = xyxy.copy(), np.ones(count, np.bool_), np.zeros(count)
    ranges, starts, members = _squares(xyxy if count else np.zeros((1, 4)))
    for i in range(count):
        if not alive[i]:
            continue
        x0, y0, x1, y1 = xyxy[i, 0], xyxy[i, 1], xyxy[i, 2], xyxy[i, 3]
        votes = scores[i] + 1e-12
        for row in range(ranges[i, 1], ranges[i, 3] + 1):
            for j in members[starts[row * _GRID + ranges[i, 0]] : starts[row * _GRID + ranges[i, 2] + 1]]:
                if j <= i or class_ids[j] != class_ids[i] or not alive[j]:
                    continue
                width, height = min(x1, xyxy[j, 2]) - max(x0, xyxy[j, 0]), min(y1, xyxy[j, 3]) - max(y0, xyxy[j, 1])
                if width <= 0 or height <= 0:
                    continue
                both = (x1 - x0) * (y1 - y0) + (xyxy[j, 2] - xyxy[j, 0]) * (xyxy[j, 3] - xyxy[j, 1])
                iou = width * height / (both - width * height)
                crowding[j] = max(crowding[j], iou)
                if iou > overlap:
                    alive[j] = False
                    vote = scores[j] * iou * iou
                    votes += vote
                    for edge in range(4):
                        voted[i, edge] += (xyxy[j, edge] - voted[i, edge]) * vote / votes
    return voted, np.flatnonzero(alive), crowding
