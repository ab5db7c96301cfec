"""The bank of 13 small filters (Murphy, Torralba, Eaton and Freeman, figure 2), each with unit norm.

In order: a delta; six 3x3 Gaussian derivatives, 30 degrees apart from the x axis on; a Laplacian; a horizontal and a
vertical line (3x5); a horizontal and a vertical edge (3x7); and a 5x5 corner. The paper gives no values for the
last five, so those are ours.
"""

import math

import numpy as np

from scenewise.arrays import Floats
from scenewise.features.pyramid import Pyramid
from scenewise.lanes import WIDTH, Lanes, aligned, inlined, kernel, load, store

COUNT = 13
REACH = 3
"""How many pixels around its own a response depends on."""

_SIDE, _DIAGONAL = math.exp(-1 / 0.75), math.exp(-2 / 0.75)
_ANGLES = np.arange(6) * np.pi / 6
_STEERING = (np.array([np.cos(_ANGLES), np.sin(_ANGLES)]) / math.sqrt(2 * _SIDE**2 + 4 * _DIAGONAL**2)).astype("f4")


def responses(pyramid: Pyramid, left: float, top: float, step: float, width: int, height: int) -> Floats:
    """Return `filtered` for the part of an image that `Pyramid.cut` takes. It is at least that wide."""
    width = -(-width // WIDTH) * WIDTH
    return filtered(pyramid.cut(left - REACH * step, top - REACH * step, step, width + 2 * REACH, height + 2 * REACH))


def impulse_responses() -> Floats:
    """Return the filters' values, shape (13, 7, 7), as they lie over the image."""
    impulse = np.zeros((4 * REACH + 1, WIDTH + 2 * REACH), np.float32)
    impulse[2 * REACH, 2 * REACH] = 1
    return filtered(impulse)[:, ::-1, 2 * REACH :: -1]


@inlined
def _run(grey: Floats, centre: int, stride: int, reach: int) -> Lanes:
    """Return the sum of the 2 * reach + 1 pixels that lie `stride` apart around a flat position."""
    total = load(grey, centre)
    for i in range(1, reach + 1):
        total += load(grey, centre - i * stride) + load(grey, centre + i * stride)
    return total


@inlined
def _square(grey: Floats, corner: int, row: int) -> Lanes:
    return load(grey, corner) + load(grey, corner + 1) + load(grey, corner + row) + load(grey, corner + row + 1)


@kernel
def filtered(grey: Floats) -> Floats:
    """Return every filter's response, shape (13, height - 6, width - 6). That width must be a multiple of 16."""
    row = grey.shape[1]
    height, width = grey.shape[0] - 2 * REACH, row - 2 * REACH
    planes, plane = aligned(COUNT * height * width, np.float32, 0).reshape(COUNT, height, width), height * width
    for y in range(height):
        for x in range(0, width, WIDTH):
            at, to = (y + REACH) * row + x + REACH, y * width + x
            centre, north, south = load(grey, at), load(grey, at - row), load(grey, at + row)
            west, east = load(grey, at - 1), load(grey, at + 1)
            nw, ne = load(grey, at - row - 1), load(grey, at - row + 1)
            sw, se = load(grey, at + row - 1), load(grey, at + row + 1)
            dx = (east - west) * _SIDE + (ne + se - nw - sw) * _DIAGONAL
            dy = (south - north) * _SIDE + (sw + se - nw - ne) * _DIAGONAL
            laplacian = centre * 6 - (north + south + west + east) - (nw + ne + sw + se) * 0.5
            level = _run(grey, at, 1, 2) * 2 - _run(grey, at - row, 1, 2) - _run(grey, at + row, 1, 2)
            upright = _run(grey, at, row, 2) * 2 - _run(grey, at - 1, row, 2) - _run(grey, at + 1, row, 2)
            downward = _run(grey, at + row, 1, 3) - _run(grey, at - row, 1, 3)
            rightward = _run(grey, at + 1, row, 3) - _run(grey, at - 1, row, 3)
            corner = _square(grey, at - 2 * row - 2, row) + _square(grey, at + row + 1, row)
            corner -= _square(grey, at - 2 * row + 1, row) + _square(grey, at + row - 2, row)
            store(planes, to, centre)
            for k in range(6):
                store(planes, to + (1 + k) * plane, dx * _STEERING[0, k] + dy * _STEERING[1, k])
            store(planes, to + 7 * plane, laplacian * 41**-0.5)
            store(planes, to + 8 * plane, level * 30**-0.5)
            store(planes, to + 9 * plane, upright * 30**-0.5)
            store(planes, to + 10 * plane, downward * 14**-0.5)
            store(planes, to + 11 * plane, rightward * 14**-0.5)
            store(planes, to + 12 * plane, corner * 0.25)
    return planes
