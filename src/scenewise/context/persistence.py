"""What the frames around an image say about each box: one that persists gains, and a flicker loses."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats
from scenewise.boxes import iou, sizes
from scenewise.context.base import Observation, Scenes
from scenewise.detections import Detections

_WITNESSES = 200
_FAINT = 0.02  # added to scores before their logs are compared
_SAME, _TYPICAL_OVERLAP = (0.2, 0.6), 0.7


@dataclass(frozen=True)
class Persistence:
    def evidence(self, seen: Observation) -> Floats:
        """Return five cues, which are all 0 where the neighbours just repeat the box's own score, or there are none.

        They compare that score with the mean, the best and the weaker side's support; and then come how closely the
        box is matched, and how far its size strays from its matches'. With frames on one side only, as in live use,
        they take turns as the two sides.
        """
        found, (before, after) = seen.candidates, (seen.moment.before, seen.moment.after)
        if not before and not after:
            return np.zeros((len(found), 5))
        sides = [before, after] if before and after else [(before or after)[start::2] for start in (0, 1)]
        by_side = [np.array([_support(found, frame) for frame in side]) for side in sides if side]
        support, overlap, change = np.concatenate(by_side).transpose(1, 0, 2)
        weaker = np.min([side[:, 0].mean(axis=0) for side in by_side], axis=0)
        levels = [
            np.log((level + _FAINT) / (found.scores + _FAINT)) for level in (support.mean(0), support.max(0), weaker)
        ]
        stray = np.abs((support * change).sum(axis=0) / (support.sum(axis=0) + 1e-6))
        return np.column_stack([*levels, overlap.mean(axis=0) - _TYPICAL_OVERLAP, -stray])


def fit_persistence(scenes: Scenes) -> Persistence:
    return Persistence()


def _support(found: Detections, frame: Detections) -> Floats:
    """Return the weighted score of each box's best match in a frame, their IoU and log height ratio: (3, boxes)."""
    others = frame.best_first()[:_WITNESSES]
    if not len(others):
        return np.zeros((3, len(found)))
    overlaps = iou(found.xyxy, others.xyxy) * (found.class_ids[:, None] == others.class_ids)
    votes = np.interp(overlaps, _SAME, (0, 1)) * others.scores
    rows, best = np.arange(len(found)), votes.argmax(axis=1)
    change = np.log((sizes(found.xyxy)[:, 1] + 1) / (sizes(others.xyxy)[best, 1] + 1))
    return np.array([votes[rows, best], overlaps[rows, best], change])
