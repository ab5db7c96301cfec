"""Turning many overlapping boxes for one object into one."""

import numba
import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.detections import Detections

_DECAY_WIDTH = 0.5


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
    scores = found.scores * np.exp(-(crowding**2) / _DECAY_WIDTH)
    return Detections(xyxy[kept], scores[kept], found.class_ids[kept], found.classes).best_first()


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _sweep(xyxy: Floats, scores: Floats, class_ids: Ints, overlap: float) -> tuple[Floats, Ints, Floats]:
    """For boxes sorted best first, return the voted edges, who survives, and the largest IoU with a better survivor."""
    count = len(xyxy)
    voted, alive, crowding = xyxy.copy(), np.ones(count, np.bool_), np.zeros(count)
    for i in range(count):
        if not alive[i]:
            continue
        x0, y0, x1, y1 = xyxy[i, 0], xyxy[i, 1], xyxy[i, 2], xyxy[i, 3]
        votes = scores[i] + 1e-12
        for j in range(i + 1, count):
            if xyxy[j, 0] >= x1 or xyxy[j, 2] <= x0 or class_ids[j] != class_ids[i] or not alive[j]:
                continue
            shared = (min(x1, xyxy[j, 2]) - max(x0, xyxy[j, 0])) * (min(y1, xyxy[j, 3]) - max(y0, xyxy[j, 1]))
            if shared <= 0:
                continue
            iou = shared / ((x1 - x0) * (y1 - y0) + (xyxy[j, 2] - xyxy[j, 0]) * (xyxy[j, 3] - xyxy[j, 1]) - shared)
            crowding[j] = max(crowding[j], iou)
            if iou > overlap:
                alive[j] = False
                vote = scores[j] * iou * iou
                votes += vote
                for edge in range(4):
                    voted[i, edge] += (xyxy[j, edge] - voted[i, edge]) * vote / votes
    return voted, np.flatnonzero(alive), crowding
