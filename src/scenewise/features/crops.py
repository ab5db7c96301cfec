"""Resampling boxes of a pixel or token map onto a small fixed grid."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenewise.arrays import Floats
from scenewise.compiling import compiled

SAMPLES_PER_PIXEL = 0.7


@compiled(fastmath={"reassoc", "contract", "nsz", "arcp", "afn"}, nogil=True)
def resample(source: NDArray[Any], box: Floats, most_samples: int, out: Floats) -> None:
    """Fill `out`, shape (side, side, channels), with a box of contiguous `source` (height, width, >= channels).

    Each output cell is the mean of bilinear samples, up to `most_samples` along each axis where the box is being
    reduced. Samples outside the source count as zero. A box whose edges are given in reverse comes out mirrored.
    """
    height, width, depth = source.shape
    side, _, channels = out.shape
    if min(height, width) < 1 or depth < channels or not abs(box[0]) + abs(box[1]) + abs(box[2]) + abs(box[3]) < 1e15:
        raise ValueError("a crop is nowhere in its source")  # nothing below checks bounds
    step_x, step_y = (box[2] - box[0]) / side, (box[3] - box[1]) / side
    across = min(most_samples, int(abs(step_x) * SAMPLES_PER_PIXEL) + 1)
    down = min(most_samples, int(abs(step_y) * SAMPLES_PER_PIXEL) + 1)
    weight = np.float32(1 / (across * down))

    lefts, parts = np.empty(side * across, np.int64), np.zeros((side * across, 2), np.float32)
    for j in range(side * across):
        lefts[j], parts[j, 0], parts[j, 1] = _between(box[0] + (j + 0.5) * step_x / across, width)
    first, end = lefts.min(), min(lefts.max() + 2, width)
    rows, line = source.reshape(height, -1), np.zeros((end - first + 1) * depth, np.float32)
    # Rows are blended first, along their contiguous bytes, which leaves two products for each sample.
    for i in range(side):
        line[:] = 0
        for j in range(i * down, (i + 1) * down):
            top, upper, lower = _between(box[1] + (j + 0.5) * step_y / down, height)
            above, below = rows[top, first * depth : end * depth], rows[min(top + 1, height - 1), first * depth :]
            for k in range(len(above)):
                line[k] += upper * weight * np.float32(above[k]) + lower * weight * np.float32(below[k])
        row = out[i]
        row[:] = 0
        for column in range(side):
            for j in range(column * across, (column + 1) * across):
                left, a, b = np.uint64((lefts[j] - first) * depth), parts[j, 0], parts[j, 1]
                for k in range(channels):
                    row[column, k] += a * line[left + np.uint64(k)] + b * line[left + np.uint64(depth + k)]


@compiled(inline="always")
def _between(position: float, length: int) -> tuple[int, np.float32, np.float32]:
    """Return the pixel before a position, and the weights of that one and the next."""
    inside = 0 <= position <= length
    position = min(max(position - 0.5, 0.0), length - 1.0)
    fraction = position - int(position)
    return int(position), np.float32(inside * (1 - fraction)), np.float32(inside * fraction)
