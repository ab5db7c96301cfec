"""What a family of window features is, and the soft cascade (Bourdev and Brandt 2005) that runs on any of them.

Windows stand on a grid of cells. A family computes one feature for a whole block of neighbouring windows at once, a
window in each lane, and the cascade leaves a block when it has rejected all of them.
"""

from collections.abc import Callable
from typing import Any, Protocol, Self

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.lanes import WIDTH, Lanes, any_above, if_above, kernel, load, merged, splat, store

CELL = 2
"""The pixels of a pyramid level between one window and the next."""
SLACK = 2
"""The rows of cells under the last window that a block may read, for lanes that do not count."""
REJECTED = -1e30
_HIGHEST_FLOOR = -0.3
_PATIENCE, _LEAST_PASSED = 3, 0.003  # a quarter of the background passes 3 rounds, and a hundredth 27

Block = Callable[[Any, Floats, int, int, int], Lanes]
"""Takes a family's tables, its maps, a feature, and the row and column of the block's first window."""
Cascade = tuple[Ints, Floats, Floats, Floats, Floats]
"""Each round's feature, threshold, votes below and above, and the floor that a window's sum must then exceed."""
Span = tuple[int, int, int, int]
"""The first row and column of the windows to score, and how many rows and columns."""


class Features(Protocol):
    """The features of one window. A frozen dataclass, so that the model file can hold it."""

    @property
    def cells(self) -> tuple[int, int]:
        """The window's rows and columns."""

    def __len__(self) -> int:
        """Return how many features there are."""

    @staticmethod
    def maps(planes: Floats) -> Floats:
        """Return what all windows of the family share, from the filters' responses."""

    def at(self, maps: Floats, rows: Ints, columns: Ints) -> Floats:
        """Return every feature of the windows whose first cells these are, shape (windows, features)."""

    def scan(self, maps: Floats, cascade: Cascade, span: Span) -> Floats:
        """Return the score of each window in the span, or `REJECTED`."""

    def chosen(self, features: Ints) -> tuple[Self, Ints]:
        """Return what a model must keep to compute these features, and their numbers there."""


@merged
def values_at(block: Block, tables: Any, maps: Floats, count: int, rows: Ints, columns: Ints) -> Floats:
    """The body of a family's kernel for `Features.at`."""
    values = np.empty(len(rows) * count + WIDTH, np.float32)
    for i in range(len(rows)):
        for feature in range(count):  # each store's other lanes are overwritten by the next
            store(values, i * count + feature, block(tables, maps, feature, rows[i], columns[i]))
    return values[:-WIDTH].reshape(len(rows), count)


@merged
def scores_in(block: Block, high: int, wide: int, tables: Any, maps: Floats, cascade: Cascade, span: Span) -> Floats:
    """The body of a family's kernel for `Features.scan`. A block is `high` rows of lanes, of which `wide` count."""
    features, thresholds, below, above, floors = cascade
    top, left, rows, columns = span
    scores, lanes = np.empty((rows, columns), np.float32), np.empty((high, WIDTH // high), np.float32)
    for y in range(0, rows, high):
        for x in range(0, columns, wide):
            down, across = min(high, rows - y), min(wide, columns - x)
            for i in range(high):
                for j in range(WIDTH // high):
                    lanes[i, j] = 0 if i < down and j < across else REJECTED
            total = load(lanes, 0)
            for t in range(len(features)):
                total += if_above(
                    block(tables, maps, features[t], top + y, left + x), thresholds[t], above[t], below[t]
                )
                total = if_above(total, floors[t], total, splat(REJECTED))
                if not any_above(total, REJECTED / 2):
                    break
            store(lanes, 0, total)
            for i in range(down):
                for j in range(across):
                    scores[y + i, x + j] = lanes[i, j]
    return scores


def fit_floors(objects: Floats, background: Floats, lost: float, highest: float = 0) -> Floats:
    """Return a floor for each round, from the running sums (n, rounds) of objects' and of random windows.

    It rejects the share `lost` of the objects, mostly early, where that saves the most work; with 0 it rejects
    nothing. New objects score less than those that were trained on, so that never lifts a floor above `highest`.
    For a hard class it rejects more, since what it lets through of the background must dwindle too.
    """
    rounds = np.arange(objects.shape[1])
    floors = np.full(len(rounds), REJECTED / 4, np.float32)
    kept = np.ceil(len(objects) * (1 - lost * np.log(rounds + 2) / np.log(len(rounds) + 1))).astype(int)
    passed = np.ceil(len(background) * np.maximum((_PATIENCE / (rounds + _PATIENCE)) ** 2, _LEAST_PASSED)).astype(int)
    alive, fooling = np.arange(len(objects)), np.arange(len(background))
    for t in rounds if lost else ():
        floors[t] = min(highest, _under_the_best(objects[alive, t], min(kept[t], len(alive)), highest))
        floors[t] = max(floors[t], min(_HIGHEST_FLOOR, _under_the_best(background[fooling, t], passed[t], -np.inf)))
        alive, fooling = alive[objects[alive, t] > floors[t]], fooling[background[fooling, t] > floors[t]]
    return floors


def _under_the_best(sums: Floats, count: int, otherwise: float) -> float:
    return float(np.partition(sums, -count)[-count]) - 1e-3 if 0 < count <= len(sums) else otherwise


@kernel
def peaks(scores: Floats) -> Floats:
    """Return the row, column and score of each window that none of its eight neighbours beats, shape (n, 3).

    The position is the mean of the nine, weighted by how nearly each equals the peak.
    """
    found, count = np.empty((((len(scores) + 1) // 2) * ((scores.shape[1] + 1) // 2), 3)), 0
    for y in range(len(scores)):
        for x in range(scores.shape[1]):
            score = scores[y, x]
            if score <= REJECTED / 2:
                continue
            beaten, total, row, column = False, 0.0, 0.0, 0.0
            for i in range(max(y - 1, 0), min(y + 2, len(scores))):
                for j in range(max(x - 1, 0), min(x + 2, scores.shape[1])):
                    beaten |= scores[i, j] > score or (scores[i, j] == score and (i, j) < (y, x))
                    weight = 1 / (1 + np.float64(score - scores[i, j]) ** 2 / 8)
                    total, row, column = total + weight, row + weight * i, column + weight * j
            if not beaten:
                found[count] = row / total, column / total, np.float64(score)
                count += 1
    return found[:count]
