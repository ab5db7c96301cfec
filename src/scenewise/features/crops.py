"""Resampling boxes of a pixel or token map onto a small fixed grid."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenewise.arrays import Floats
from scenewise.compiling import compiled

SAMPLES_PER_PIXEL = 0.7


@compiled(fastmath={"reassoc", "contract", "nsz", "arcp", "afn"}, nogil=True)
def resample(source: NDArray[Any], box: Floats, most_samples: int, out: Floats) -> None:
    """Fill `out`, shape (side, side, channels), with one box of `source`, shape (height, width, >= channels).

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
    share = 1 / (across * down)
    out[:] = 0
    for i in range(side * down):
        y = box[1] + (i + 0.5) * step_y / down
        if y < 0 or y > height:
            continue
        y = min(max(y - 0.5, 0.0), height - 1.0)
        above, below, fy = source[int(y)], source[min(int(y) + 1, height - 1)], y - int(y)
        row = out[i // down]
        for column in range(side):
            for j in range(across):
                x = box[0] + (column * across + j + 0.5) * (step_x / across)
                if x < 0 or x > width:
                    continue
                x = min(max(x - 0.5, 0.0), width - 1.0)
                left, right, fx = int(x), min(int(x) + 1, width - 1), x - int(x)
                a, b = np.float32((1 - fy) * (1 - fx) * share), np.float32((1 - fy) * fx * share)
                c, d = np.float32(fy * (1 - fx) * share), np.float32(fy * fx * share)
                for k in range(channels):
                    upper = a * np.float32(above[left, k]) + b * np.float32(above[right, k])
                    row[column, k] += upper + c * np.float32(below[left, k]) + d * np.float32(below[right, k])
