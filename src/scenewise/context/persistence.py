"""What the frames around an image say about each box: one that persists gains, and a flicker loses."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from scenewise.arrays import Floats
from scenewise.boxes import areas, iou, paired_intersections
from scenewise.context.base import Observation, Scenes
from scenewise.detections import Detections

_WITNESSES = 200
_LEAST_CONTINUITY = 0.4
_FAINT = 0.02  # added to scores before their logs are compared
_SAME, _TYPICAL_OVERLAP = (0.2, 0.6), 0.7


@dataclass(frozen=True)
class Persistence:
    def evidence(self, seen: Observation) -> Floats:
        """Return five cues, which are all 0 where there are no neighbours, or they are unrelated pictures.

        Three compare the box's score with the mean, the best and the weaker side's support. Then come how closely it
        overlaps its matches, and their mean, which is where a steady mover would be. With frames on one side only, as
        in live use, they take turns as the two sides.
        """
        found, (before, after) = seen.candidates, (seen.moment.before, seen.moment.after)
        if (not before and not after) or _unrelated(before, after):
            return np.zeros((len(found), 5))
        sides = [before, after] if before and after else [(before or after)[start::2] for start in (0, 1)]
        by_side = [np.array([_matches(found, frame) for frame in side]) for side in sides if side]
        matches = np.concatenate(by_side)
        support, overlap, xyxy = matches[..., 0], matches[..., 1], matches[..., 2:]
        weaker = np.min([side[..., 0].mean(axis=0) for side in by_side], axis=0)
        levels = [np.log((s + _FAINT) / (found.scores + _FAINT)) for s in (support.mean(0), support.max(0), weaker)]
        expected = np.einsum("fn,fnk->nk", support / (support.sum(axis=0) + 1e-9), xyxy)
        shared = paired_intersections(expected, found.xyxy)
        agreement = shared / (areas(expected) + areas(found.xyxy) - shared + 1e-9)
        return np.column_stack([*levels, overlap.mean(axis=0) - _TYPICAL_OVERLAP, agreement - _TYPICAL_OVERLAP])


def fit_persistence(scenes: Scenes) -> Persistence:
    return Persistence()


def _unrelated(before: Sequence[Detections], after: Sequence[Detections]) -> bool:
    """In a sequence most of the evidence in one frame is there again in the next. The frame itself has no say."""
    total = again = 0.0
    for side in (before, after):
        for one, other in pairwise(frame.best_first()[:_WITNESSES] for frame in side[:3]):
            same = (iou(one.xyxy, other.xyxy) > 0.5) & (one.class_ids[:, None] == other.class_ids)
            total += one.scores.sum() + other.scores.sum()
            again += one.scores[same.any(axis=1)].sum() + other.scores[same.any(axis=0)].sum()
    return again < _LEAST_CONTINUITY * total


def _matches(found: Detections, frame: Detections) -> Floats:
    """Return each box's best match's weighted score in a frame, their IoU, and the mean edges of all its matches."""
    others = frame.best_first()[:_WITNESSES]
    if not len(others):
        return np.zeros((len(found), 6))
    overlaps = iou(found.xyxy, others.xyxy) * (found.class_ids[:, None] == others.class_ids)
    votes = np.interp(overlaps, _SAME, (0, 1)) * others.scores
    rows, best = np.arange(len(found)), votes.argmax(axis=1)
    mean = votes**2 @ others.xyxy / ((votes**2).sum(axis=1, keepdims=True) + 1e-12)
    return np.column_stack([votes[rows, best], overlaps[rows, best], mean])
