"""Where the windows stand: the levels of the pyramid, in tiles small enough for the CPU's caches."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.detect.boosted.cascade import CELL, SLACK, Span
from scenewise.features.filters import responses
from scenewise.features.pyramid import Pyramid
from scenewise.focus import Focus

PER_OCTAVE = 4
_OVERHANG = 0.15
_MOST_CELLS = 256
_LEVELS = (-34, 1000)  # the finest enlarges an image to two gigapixels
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

    def __post_init__(self) -> None:
        if not (
            all(1 <= count <= _MOST_CELLS for count in self.cells)
            and all(0 < side <= 2 * CELL * _MOST_CELLS for side in self.box)
            and all(_LEVELS[0] <= level <= _LEVELS[1] for level in self.levels)
        ):
            raise ValueError("a window has a size that no search can use")


@dataclass(frozen=True, eq=False)
class Tile:
    """A part of one level, and for each shape by position the windows to try there.

    `step` is the level's pixel in the image's. `row` and `column` are the level's cell at the tile's corner, and
    `spans` count from there.
    """

    step: float
    row: int
    column: int
    shapes: Sequence[Shape]
    spans: dict[int, Span]

    @cached_property
    def cells(self) -> tuple[int, int]:
        """The rows and columns that its windows cover."""
        spans = [(span, self.shapes[i].cells) for i, span in self.spans.items()]
        return (
            max(top + down - 1 + rows for (top, _, down, _), (rows, _) in spans),
            max(left + across - 1 + columns for (_, left, _, across), (_, columns) in spans),
        )

    @cached_property
    def _objects(self) -> tuple[Ints, Floats]:
        """Each span's class, and the side of its boxes in the image."""
        shapes = [self.shapes[i] for i in self.spans]
        sides = [self.step * math.sqrt(shape.box[0] * shape.box[1]) for shape in shapes]
        return np.array([shape.class_id for shape in shapes]), np.array(sides)

    def narrowed(self, focus: Focus) -> "Tile | None":
        """Return the rows that it takes to find every peak in the focus just as the whole tile does, if any.

        A peak depends on its neighbours and lies between them, so they are searched too. That can add false peaks at
        a span's new ends, but only outside the focus.
        """
        kept, limits = {}, focus.rows_for(*self._objects) / (CELL * self.step) - self.row
        for (i, (top, left, down, across)), (first, last) in zip(self.spans.items(), limits.tolist(), strict=True):
            if first <= last:
                middle = top + self.shapes[i].cells[0] / 2
                first, last = max(first - middle, 0), min(last - middle, down - 1)
                if first <= last:
                    # An even start keeps the blocks of lanes where they were, and with them the rounding.
                    start, stop = max(math.ceil(first) - 2, 0) // 2 * 2, min(math.floor(last) + 3, down)
                    kept[i] = (top + start, left, stop - start, across)
        if not kept:
            return None
        skipped = min(span[0] for span in kept.values())
        spans = {i: (top - skipped, left, down, across) for i, (top, left, down, across) in kept.items()}
        return Tile(self.step, self.row + skipped, self.column, self.shapes, spans)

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
            spans = {}
            for i, both in ranges.items():
                (top, down), (left, across) = _within(both[0], rows), _within(both[1], columns)
                if down > 0 and across > 0:
                    spans[i] = (top, left, down, across)
            if spans:
                yield Tile(step, rows.start, columns.start, shapes, spans)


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
