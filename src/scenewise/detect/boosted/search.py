"""Where the windows stand: the levels of the pyramid, in tiles small enough for the CPU's caches."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from scenewise.arrays import Floats
from scenewise.detect.boosted.cascade import CELL, SLACK, Span
from scenewise.features.filters import responses
from scenewise.features.pyramid import Pyramid

PER_OCTAVE = 4
_OVERHANG = 0.15
_XYXY = np.array([1, 0, 1, 0])
_TILE = (96, 160)  # rows and columns of windows


@dataclass(frozen=True)
class Shape:
    """A window of `cells` (rows, columns) and the object's `box` (height, width), in the pixels of a level.

    They share their centre. The window is tried on the `levels` from the first to the second, where it fits.
    """

    class_id: int
    cells: tuple[int, int]
    box: tuple[float, float]
    levels: tuple[int, int]


@dataclass(frozen=True, eq=False)
class Tile:
    """A part of one level, and for each shape by position the windows to try there.

    `step` is the level's pixel in the image's. `row` and `column` are the level's cell at the tile's corner, and
    `cells` are the rows and columns that its windows cover.
    """

    step: float
    row: int
    column: int
    cells: tuple[int, int]
    spans: dict[int, Span]

    def planes(self, pyramid: Pyramid) -> Floats:
        """Return the filters' responses."""
        left, top, (rows, columns) = CELL * self.step * self.column, CELL * self.step * self.row, self.cells
        return responses(pyramid, left, top, self.step, CELL * columns, CELL * (rows + SLACK))

    def boxes(self, shape: Shape, cells: Floats) -> Floats:
        """Return the objects' boxes in the image, for windows whose first cells (n, 2) these are."""
        (rows, columns), (height, width) = shape.cells, shape.box
        x, y = CELL * (self.column + columns / 2), CELL * (self.row + rows / 2)
        first = np.array([x - width / 2, y - height / 2, x + width / 2, y + height / 2])
        return np.asarray((first + CELL * cells.take(_XYXY, axis=1)) * self.step)


@lru_cache(maxsize=8)
def tiles(width: int, height: int, shapes: tuple[Shape, ...], unit: float) -> tuple[Tile, ...]:
    """Return every tile of an image that has a window to try. Level k has a step of `unit` * 2^(k / 4)."""
    found: list[Tile] = []
    for level in range(min(shape.levels[0] for shape in shapes), max(shape.levels[1] for shape in shapes) + 1):
        step = unit * 2 ** (level / PER_OCTAVE)
        ranges = {
            i: (_positions(height / step / CELL, shape.cells[0]), _positions(width / step / CELL, shape.cells[1]))
            for i, shape in enumerate(shapes)
            if shape.levels[0] <= level <= shape.levels[1]
        }
        if ranges := {i: both for i, both in ranges.items() if all(both)}:
            found += _covering(ranges, shapes, step)
        elif level >= max(shape.levels[0] for shape in shapes):
            break
    return tuple(found)


def _covering(ranges: Mapping[int, tuple[range, range]], shapes: Sequence[Shape], step: float) -> Iterator[Tile]:
    for rows in _stretches([both[0] for both in ranges.values()], _TILE[0]):
        for columns in _stretches([both[1] for both in ranges.values()], _TILE[1]):
            spans, high, wide = {}, 0, 0
            for i, both in ranges.items():
                (top, down), (left, across) = _within(both[0], rows), _within(both[1], columns)
                if down > 0 and across > 0:
                    spans[i] = (top, left, down, across)
                    high = max(high, top + down - 1 + shapes[i].cells[0])
                    wide = max(wide, left + across - 1 + shapes[i].cells[1])
            if spans:
                yield Tile(step, rows.start, columns.start, (high, wide), spans)


def _positions(length: float, window: int) -> range:
    """Return the cells along one axis where a window can start. It may stick out a little, as objects do."""
    overhang = round(_OVERHANG * window)
    return range(-overhang, round(length) - window + overhang + 1)


def _stretches(ranges: Sequence[range], most: int) -> list[range]:
    start, stop = min(part.start for part in ranges), max(part.stop for part in ranges)
    length = math.ceil((stop - start) / math.ceil((stop - start) / most))
    return [range(first, first + length) for first in range(start, stop, length)]


def _within(part: range, stretch: range) -> tuple[int, int]:
    first = max(part.start, stretch.start)
    return first - stretch.start, min(part.stop, stretch.stop) - first
