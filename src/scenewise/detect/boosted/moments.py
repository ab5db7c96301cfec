"""The slides' 720 features: the variance and the kurtosis of 12 filters' responses under 30 masks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.detect.boosted.cascade import CELL, Cascade, Span, scores_in, values_at
from scenewise.features import masks
from scenewise.features.masks import FILTERS
from scenewise.lanes import WIDTH, Lanes, aligned, inlined, kernel, load, narrowed, picked, splat, store, widened

_NOISE = 4.0  # in grey levels squared; keeps the ratios finite on a flat patch
_WINDOW_SHARE = 0.3
_ALL = 2 * FILTERS  # the channel with the energy of all filters but the delta

_Tables = tuple[Ints, bool]


@dataclass(frozen=True, eq=False)
class Moments:
    """Feature (mask * 12 + filter) * 2 is a variance, and the next one its kurtosis.

    If `relative`, a variance is divided by that of all filters under its mask and in the window, so that contrast
    does not matter. The slides' are not.
    """

    cells: tuple[int, int]
    relative: bool

    @cached_property
    def _tables(self) -> _Tables:
        return masks.masks(*self.cells), self.relative

    def __len__(self) -> int:
        return masks.COUNT * _ALL

    @staticmethod
    def maps(planes: Floats) -> Floats:
        return _integrals(planes)

    def at(self, maps: Floats, rows: Ints, columns: Ints) -> Floats:
        return _at(self._tables, maps, rows, columns)

    def scan(self, maps: Floats, cascade: Cascade, span: Span) -> Floats:
        return _scan(self._tables, maps, cascade, span)

    def chosen(self, features: Ints) -> tuple[Self, Ints]:
        return self, features


@inlined
def _accumulate(sums: Floats, at: int, cells: Lanes, before: Lanes) -> Lanes:
    """Write the integral image at 16 cells, given the sum of their row `before` them, and return the sum after."""
    running, zero = widened(cells), widened(splat(0))
    running += picked(zero, running, 15, 1)
    running += picked(zero, running, 14, 1)
    running += picked(zero, running, 12, 1)
    running += picked(zero, running, 8, 1) + before
    store(sums, at, running + load(sums, at - sums.shape[1] * sums.shape[2]))
    return picked(running, running, 15, 0)


@kernel
def _integrals(planes: Floats) -> Floats:
    """Return integral images over cells, shape (rows + 1, 25, over columns): of squares, fourth powers, and `_ALL`.

    They are float64, since float32 sums of fourth powers would drown a quiet window.
    """
    width = planes.shape[2]
    rows, columns = planes.shape[1] // CELL, width // CELL
    stride = -(-columns // WIDTH) * WIDTH + WIDTH // 2
    sums = aligned((rows + 1) * (_ALL + 1) * stride, np.float64, 1).reshape(rows + 1, _ALL + 1, stride)
    energy = aligned(stride, np.float32, 0)
    sums[0] = 0
    for row in range(rows):
        sums[row + 1, :, 0] = energy[:] = 0
        for k in range(FILTERS):
            second = fourth = widened(splat(0))
            for x in range(0, columns, WIDTH):
                at = (k * planes.shape[1] + CELL * row) * width + CELL * x
                a, b = load(planes, at), load(planes, at + WIDTH)
                c, d = load(planes, at + width), load(planes, at + width + WIDTH)
                a, b, c, d = a * a, b * b, c * c, d * d
                squares = _paired(a + c, b + d)
                to = ((row + 1) * (_ALL + 1) + 2 * k) * stride + x + 1
                second = _accumulate(sums, to, squares, second)
                fourth = _accumulate(sums, to + stride, _paired(a * a + c * c, b * b + d * d), fourth)
                store(energy, x, load(energy, x) + squares * ((k > 0) / (FILTERS - 1)))
        before = widened(splat(0))
        for x in range(0, columns, WIDTH):
            before = _accumulate(sums, ((row + 1) * (_ALL + 1) + _ALL) * stride + x + 1, load(energy, x), before)
    return sums


@inlined
def _paired(a: Lanes, b: Lanes) -> Lanes:
    return picked(a, b, 0, 2) + picked(a, b, 1, 2)


@inlined
def _mean(sums: Floats, origin: int, shapes: Ints, mask: int) -> Lanes:
    """Return a channel's mean under a mask, for the 16 windows from the flat position `origin` on."""
    stride, total, area = sums.shape[1] * sums.shape[2], widened(splat(0)), 0
    for part in range(2 if shapes[mask, 1, 2] else 1):
        top, left = shapes[mask, part, 0], shapes[mask, part, 1]
        bottom, right = shapes[mask, part, 2], shapes[mask, part, 3]
        upper, lower, sign = origin + top * stride, origin + bottom * stride, 1 - 2 * part
        total += (load(sums, lower + right) - load(sums, lower + left)) * sign
        total -= (load(sums, upper + right) - load(sums, upper + left)) * sign
        area += sign * (bottom - top) * (right - left)
    return narrowed(total) * (np.float32(1) / np.float32(area * CELL**2))


@inlined
def _block(tables: _Tables, sums: Floats, feature: int, row: int, column: int) -> Lanes:
    """Return a feature of 1 x 16 windows."""
    shapes, relative = tables
    mask, channel, stride = feature // _ALL, feature % _ALL, sums.shape[2]
    origin = row * sums.shape[1] * stride + column
    moment = _mean(sums, origin + channel * stride, shapes, mask)
    if channel % 2:
        variance = _mean(sums, origin + (channel - 1) * stride, shapes, mask) + _NOISE
        return moment / (variance * variance)
    if not relative:
        return moment
    if channel == 0:  # the delta's energy is brightness, which only brightness can be compared with
        return moment / (_mean(sums, origin + (0 if mask else _ALL * stride), shapes, 0) + _NOISE)
    everything = origin + _ALL * stride
    return moment / (
        _mean(sums, everything, shapes, mask) + _mean(sums, everything, shapes, 0) * _WINDOW_SHARE + _NOISE
    )


@kernel
def _at(tables: _Tables, sums: Floats, rows: Ints, columns: Ints) -> Floats:
    return values_at(_block, tables, sums, len(tables[0]) * _ALL, rows, columns)


@kernel
def _scan(tables: _Tables, sums: Floats, cascade: Cascade, span: Span) -> Floats:
    return scores_in(_block, 1, WIDTH, tables, sums, cascade, span)
