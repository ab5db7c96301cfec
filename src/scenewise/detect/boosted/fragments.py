"""Fragments that vote for an object's place (Murphy, Torralba, Eaton and Freeman, section 2.1).

A feature is one filter's response, correlated with a patch cut from such a response on a training object, cubed to
sharpen its peaks, and blurred by a mask that lies where the patch came from.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.detect.boosted.cascade import CELL, Cascade, Span, scores_in, values_at
from scenewise.features import filters
from scenewise.lanes import WIDTH, Lanes, inlined, kernel, load, picked, splat, sqrt, store

BLUR = np.array([1, 4, 6, 4, 1], np.float32) / 16
"""The mask along each axis: a Gaussian with a standard deviation of one pixel."""
_REACH = len(BLUR) // 2
_NOISE = 4.0  # in grey levels squared; keeps a flat patch from correlating with anything
_SIDES, _LARGEST = (0.12, 0.24), 16  # as shares of the root of the window's area, and in pixels

_Tables = tuple[Ints, Floats, Floats]


@dataclass(frozen=True, eq=False)
class Fragments:
    """A dictionary. `places` (n, 5) are each entry's filter, and its top, left, height and width in the window.

    `patches` (n, side, side) hold the fragments in their top left corners, with zero mean and unit norm.
    """

    cells: tuple[int, int]
    places: Ints
    patches: Floats

    def __post_init__(self) -> None:
        corners, sides, room = self.places[:, 1:3], self.places[:, 3:], np.multiply(self.cells, CELL) - _REACH
        if (
            self.places.shape[1:] != (5,)
            or self.patches.ndim != 3
            or not np.isfinite(self.patches).all()
            or not np.isin(self.places[:, 0], range(filters.COUNT)).all()
            or ((corners < _REACH) | (corners > room - sides) | (sides < 1) | (sides > self.patches.shape[1:])).any()
            or self.patches.shape != (len(self.places), *np.minimum(self.patches.shape[1:], _LARGEST))
        ):
            raise ValueError("a fragment lies outside its window")  # the kernels check no bounds

    def __len__(self) -> int:
        return len(self.places)

    @staticmethod
    def maps(planes: Floats) -> Floats:
        return planes

    def at(self, maps: Floats, rows: Ints, columns: Ints) -> Floats:
        return _at(self._tables(), maps, rows, columns)

    def scan(self, maps: Floats, cascade: Cascade, span: Span) -> Floats:
        return _scan(self._tables(), maps, cascade, span)

    def chosen(self, features: Ints) -> tuple[Self, Ints]:
        kept, numbers = np.unique(features, return_inverse=True)
        return replace(self, places=self.places[kept], patches=self.patches[kept]), numbers

    def _tables(self) -> _Tables:
        places, patches = np.ascontiguousarray(self.places, np.int64), np.ascontiguousarray(self.patches, np.float32)
        return places, patches, np.empty((2 * (_LARGEST + 7), WIDTH), np.float32)


def draw_fragments(
    cells: tuple[int, int], objects: Sequence[Floats], count: int, rng: np.random.Generator
) -> Fragments:
    """Cut a random dictionary from the filters' responses (13, height, width) in some objects' windows."""
    room = np.multiply(cells, CELL) - 2 * _REACH
    shortest, longest = (min(round(share * CELL * np.sqrt(np.prod(cells))), _LARGEST) for share in _SIDES)
    sides = np.minimum(rng.integers(max(shortest, 3), max(longest, 3) + 1, (count, 2)), room)
    places = np.column_stack([rng.integers(filters.COUNT, size=count), _REACH + rng.integers(room - sides + 1), sides])
    patches = np.zeros((count, *sides.max(axis=0)), np.float32)
    for patch, (plane, top, left, height, width), source in zip(
        patches, places, rng.integers(len(objects), size=count), strict=True
    ):
        cut = objects[source][plane, top : top + height, left : left + width]
        patch[:height, :width] = (cut - cut.mean()) / (np.linalg.norm(cut - cut.mean()) + 1e-6)
    return Fragments(cells, places, patches)


@inlined
def _vote(product: Lanes, sums: Floats, row: int, height: int, area: int) -> Lanes:
    """Return the cubed normalised correlation, from its numerator and the running `sums` down the rows."""
    top, bottom = 2 * WIDTH * row, 2 * WIDTH * (row + height)
    total, squares = load(sums, bottom) - load(sums, top), load(sums, bottom + WIDTH) - load(sums, top + WIDTH)
    correlation = product / sqrt(squares - total * total * (1 / area) + _NOISE * area)
    return correlation * correlation * correlation


@inlined
def _block(tables: _Tables, planes: Floats, feature: int, row: int, column: int) -> Lanes:
    """Return a feature of 2 x 6 windows. That takes the correlation at 7 x 16 pixels, which stays in registers."""
    places, patches, sums = tables
    height, width, stride = places[feature, 3], places[feature, 4], planes.shape[2]
    top, left = CELL * row + places[feature, 1] - _REACH, CELL * column + places[feature, 2] - _REACH
    corner = (places[feature, 0] * planes.shape[1] + top) * stride + left

    p0 = p1 = p2 = p3 = p4 = p5 = p6 = total = squares = splat(0)
    for x in range(width):
        at = corner + x
        a, b, c = load(planes, at), load(planes, at + stride), load(planes, at + 2 * stride)
        d, e, f = load(planes, at + 3 * stride), load(planes, at + 4 * stride), load(planes, at + 5 * stride)
        for y in range(height):
            g, weight = load(planes, at + (y + 6) * stride), splat(patches[feature, y, x])
            p0, p1, p2, p3 = p0 + a * weight, p1 + b * weight, p2 + c * weight, p3 + d * weight
            p4, p5, p6 = p4 + e * weight, p5 + f * weight, p6 + g * weight
            a, b, c, d, e, f = b, c, d, e, f, g

    store(sums, 0, total)
    store(sums, WIDTH, squares)
    for y in range(height + 6):
        along = squares_along = splat(0)
        for x in range(width):
            value = load(planes, corner + y * stride + x)
            along, squares_along = along + value, squares_along + value * value
        total, squares = total + along, squares + squares_along
        store(sums, 2 * WIDTH * (y + 1), total)
        store(sums, 2 * WIDTH * (y + 1) + WIDTH, squares)

    area = height * width
    v0, v1, v2 = _vote(p0, sums, 0, height, area), _vote(p1, sums, 1, height, area), _vote(p2, sums, 2, height, area)
    v3, v4, v5 = _vote(p3, sums, 3, height, area), _vote(p4, sums, 4, height, area), _vote(p5, sums, 5, height, area)
    upper, lower = _blurred(v0, v1, v2, v3, v4), _blurred(v2, v3, v4, v5, _vote(p6, sums, 6, height, area))
    return _blurred(
        picked(upper, lower, 0, 2),
        picked(upper, lower, 1, 2),
        picked(upper, lower, 2, 2),
        picked(upper, lower, 3, 2),
        picked(upper, lower, 4, 2),
    )


@inlined
def _blurred(a: Lanes, b: Lanes, c: Lanes, d: Lanes, e: Lanes) -> Lanes:
    return (a + e) * BLUR[0] + (b + d) * BLUR[1] + c * BLUR[2]


@kernel
def _at(tables: _Tables, planes: Floats, rows: Ints, columns: Ints) -> Floats:
    return values_at(_block, tables, planes, len(tables[0]), rows, columns)


@kernel
def _scan(tables: _Tables, planes: Floats, cascade: Cascade, span: Span) -> Floats:
    return scores_in(_block, 2, 6, tables, planes, cascade, span)
