"""An image as a grey square, resized as LMgist does it: a triangle filter, mirrored at the borders."""

from functools import lru_cache

import numpy as np

from scenewise.arrays import Floats, Ints, Pixels
from scenewise.lanes import kernel


def grey_square(pixels: Pixels, side: int, *, crop: bool) -> Floats:
    """Return the mean of R, G and B, less that of the central pixel, shape (side, side).

    With `crop`, the image keeps its proportions and loses its ends; otherwise it is squeezed. Taking a level off first
    keeps a flat image exactly flat, where rounding would leave a pattern for later steps to amplify.
    """
    height, width = pixels.shape[:2]
    shorter = min(height, width)
    resized = [(2 * side * length + shorter) // (2 * shorter) if crop else side for length in (height, width)]
    (rows, row_weights), (columns, column_weights) = _taps(height, resized[0], side), _taps(width, resized[1], side)
    left, right = int(columns.min()), int(columns.max()) + 1
    level, square = int(pixels[height // 2, width // 2].sum()), np.zeros((side, side), np.float32)
    flat, line = pixels.reshape(-1), np.empty(right - left, np.float32)
    flat.flags.writeable = False  # so that one compiled version serves every array
    starts, columns = (3 * (rows * width + left)).astype(np.uint64), (columns - left).astype(np.uint32)
    _resample(flat, level, starts, row_weights / 3, columns, column_weights, line, square)
    return square


@lru_cache(maxsize=16)
def _taps(length: int, resized: int, kept: int) -> tuple[Ints, Floats]:
    """Return the inputs and weights of the central `kept` outputs, each of shape (taps, kept)."""
    scale = resized / length
    reach = max(1 / scale, 1)
    centres = (np.arange(kept) + (resized - kept) // 2 + 0.5) / scale - 0.5
    inputs = np.floor(centres - reach).astype(int) + 1 + np.arange(int(np.ceil(2 * reach)))[:, None]
    weights = np.maximum(1 - np.abs(inputs - centres) / reach, 0)
    used = weights.any(axis=1)
    inputs = inputs[used] % (2 * length)
    return np.minimum(inputs, 2 * length - 1 - inputs), (weights[used] / weights.sum(axis=0)).astype(np.float32)


@kernel
def _resample(
    flat: Pixels,
    level: int,
    starts: Ints,
    row_weights: Floats,
    columns: Ints,
    column_weights: Floats,
    line: Floats,
    square: Floats,
) -> None:
    for y in range(len(square)):
        for x in range(len(line)):
            line[x] = 0
        for tap in range(len(starts)):
            row, weight = flat[starts[tap, y] :], row_weights[tap, y]
            for x in range(len(line)):
                line[x] += weight * np.float32(np.int32(row[3 * x] + row[3 * x + 1] + row[3 * x + 2] - np.int32(level)))
        for tap in range(len(columns)):
            for x in range(len(square)):
                square[y, x] += column_weights[tap, x] * line[columns[tap, x]]
