"""Scored boxes in a graph, and the twins of `boxes` and `detect.suppression`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from scenewise.detect.suppression import DECAY_WIDTH
from scenewise.exporting.tracing import Value

BLOCK = 256
"""How many boxes are compared with all the others at a time."""


@dataclass(frozen=True, eq=False)
class Found:
    """`Detections` in a graph: `xyxy` (n, 4) and `scores` (n,) in single precision, and `class_ids` (n,)."""

    xyxy: Value
    scores: Value
    class_ids: Value

    def __iter__(self) -> Iterator[Value]:
        return iter((self.xyxy, self.scores, self.class_ids))

    def __getitem__(self, keep: Value | slice) -> "Found":
        return Found(*(column[keep] for column in self))

    def length(self) -> Value:
        return self.scores.length()

    def best_first(self) -> "Found":
        op = self.scores.op
        return self[op.several("TopK", [self.scores, op.integers(self.length())], [np.float32, np.int64])[1]]

    def in_blocks(self, size: int, change: Callable[["Found"], "Found"]) -> "Found":
        """Return the boxes as `change` leaves them. It is given at least one and at most `size` at a time."""
        return unflattened(*self.scores.op.in_blocks(self.length(), size, lambda rows: [*change(self[rows])]))


def unflattened(xyxy: Value, scores: Value, class_ids: Value) -> Found:
    """Return the boxes that a loop collected."""
    return Found(xyxy.reshape(-1, 4), scores, class_ids)


def sizes(xyxy: Value) -> Value:
    return xyxy[:, 2:] - xyxy[:, :2]


def centres(xyxy: Value) -> Value:
    return (xyxy[:, 2:] + xyxy[:, :2]) / 2


def areas(xyxy: Value) -> Value:
    sides = sizes(xyxy)
    return sides[:, 0] * sides[:, 1]


def intersections(a: Value, b: Value) -> Value:
    width, height = (a[:, k + 2, None].at_most(b[:, k + 2]) - a[:, k, None].at_least(b[:, k]) for k in (0, 1))
    return width.at_least(0) * height.at_least(0)


def iou(a: Value, b: Value) -> Value:
    shared = intersections(a, b)
    return shared / (areas(a)[:, None] + areas(b) - shared).at_least(1e-12)


def clipped(found: Found, size: Value) -> Found:
    """Return the part of each box that lies in an image of this width and height, if it has an area."""
    xyxy = found.xyxy.clip(0, size[[0, 1, 0, 1]].astype(np.float32))
    return replace(found, xyxy=xyxy)[areas(xyxy) > 0]


def merge(found: Found, overlap: float) -> Found:
    """Return the survivors of greedy suppression within each class, moved by box voting, best first."""
    return _sweep(found.best_first(), overlap)[0]


def soften(found: Found, overlap: float) -> Found:
    """Return `merge`, with each survivor's score lowered for its largest IoU with a better one, best first."""
    kept, crowding = _sweep(found.best_first(), overlap)
    return replace(kept, scores=kept.scores * (-crowding.square() / DECAY_WIDTH).exp()).best_first()


def _sweep(found: Found, overlap: float) -> tuple[Found, Value]:
    """For boxes sorted best first, return the voted survivors, and the largest IoU of each with a better one.

    Once the survivors are known, nothing is sequential: a box votes for the best survivor that overlaps it enough.
    """
    op = found.scores.op
    places = op.branch(found.length() > 0, lambda: _survivors(found, overlap), found.class_ids)
    kept = found[places]

    def ballots(rows: Value) -> list[Value]:
        own = found[rows]
        rivals = own.class_ids[:, None].equals(kept.class_ids) & (rows[:, None] > places)
        overlaps = iou(own.xyxy, kept.xyxy) * rivals.astype(np.float32)
        chosen = (overlaps > overlap).astype(np.float32).argmax(1)
        shared = op("GatherElements", overlaps, chosen[:, None], axis=1)[:, 0]
        return [chosen, op.where(shared > overlap, own.scores * shared.square(), 0), overlaps.max(1)]

    chosen, votes, crowding = op.in_blocks(found.length(), BLOCK, ballots)
    pulls = (found.xyxy - kept.xyxy[chosen]) * votes[:, None]
    total = op("ScatterND", kept.scores + 1e-12, chosen[:, None], votes, reduction="add")
    pull = op("ScatterND", kept.xyxy * 0, chosen[:, None], pulls, reduction="add")
    return replace(kept, xyxy=kept.xyxy + pull / total[:, None]), crowding[places]


def _survivors(found: Found, overlap: float) -> Value:
    """Return positions in rising order. Ranks stand in for the scores, so that ties fall as they do in `detect`."""
    op, count = found.scores.op, found.length()
    members = op("Unique", found.class_ids)[:, None].equals(found.class_ids).astype(np.float32)
    ranks = members * (count - op.arange(0, count)).astype(np.float32)
    picked = op("NonMaxSuppression", found.xyxy[None], ranks[None], count[None], [overlap], [0.5], dtype=np.int64)
    return op("Unique", picked[:, 2])
