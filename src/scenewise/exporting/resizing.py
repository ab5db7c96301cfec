"""Resampling in a graph: Pillow's bicubic `resize`, and the twin of `features.crops`."""

import numpy as np

from scenewise.exporting.boxes import sizes
from scenewise.exporting.tracing import Value
from scenewise.features.crops import SAMPLES_PER_PIXEL
from scenewise.features.windows import REDUCING_GAP

_ROWS = 32  # of the result at a time: each reads only a narrow band of the source
_SUPPORT = 2


def size_of(image: Value) -> Value:
    """Return the width and height of an image of shape (height, width, 3), in double precision."""
    return image.op("Shape", image, dtype=np.int64)[[1, 0]].astype(np.float64)


def resize(image: Value, start: Value, end: Value, size: Value) -> Value:
    """Return the part of a uint8 image from `start` to `end` at a new `size`. All three are pairs like `size_of`'s.

    ONNX's own Resize does not smooth what it shrinks in this operator set, and the networks learned on smoothed pixels.
    """
    scale = (end - start) / size
    bins = (scale / REDUCING_GAP).floor().at_least(1)
    # Before a large reduction, Pillow crops this closely and averages whole bins of pixels.
    margin = image.op.where((bins > 1).any(0), (_SUPPORT - 0.5) * scale, _SUPPORT * scale.at_least(1))
    low, high = (start - margin).floor().at_least(0), (end + margin).ceil()
    image = image[low[1] : high[1], low[0] : high[0]]
    for k in (0, 1):
        image = _resize_rows(image.transpose(1, 0, 2), (start - low)[k], scale[k], bins[k], size[k])
    return image


def _resize_rows(image: Value, start: Value, scale: Value, bin_size: Value, count: Value) -> Value:
    op, length = image.op, image.length().astype(np.float64)
    width = scale.at_least(1)
    reach = _SUPPORT * width + bin_size

    def band(rows: Value) -> list[Value]:
        centres = start + (rows.astype(np.float64) + 0.5) * scale
        first, last = (centres[0] - reach).floor().at_least(0), (centres[-1] + reach).ceil().at_most(length)
        bins = (op.arange(first, last) / bin_size).floor() * bin_size
        x = abs((bins + bin_size / 2 - centres[:, None]) / width).astype(np.float32)
        cubic = op.where(x < 1, (1.5 * x - 2.5) * x * x + 1, -0.5 * (x - 1) * (_SUPPORT - x).at_least(0).square())
        weights = cubic / (length - bins).at_most(bin_size).astype(np.float32)
        source = image[first:last].astype(np.float32).reshape(last - first, -1)
        return [((weights / weights.sum(1)[:, None] @ source).clip(0, 255) + 0.5).astype(np.uint8)]

    return op.in_blocks(count.astype(np.int64), _ROWS, band)[0].reshape(count, -1, 3)


def resample(source: Value, xyxy: Value, side: int, most_samples: int) -> Value:
    """Return boxes of a float `source` (height, width, channels) on a grid, shape (boxes, side, side, channels)."""
    op, size = source.op, size_of(source).astype(np.float32)
    step = sizes(xyxy) / side
    samples = ((abs(step) * SAMPLES_PER_PIXEL).floor() + 1).at_most(most_samples)

    def weights(k: int) -> Value:
        """Return each column's or row's share in each cell, shape (boxes, side, columns or rows)."""
        count, sample = samples[:, k, None, None], np.arange(most_samples)
        at = xyxy[:, k, None, None] + (np.arange(side)[:, None] + (sample + 0.5) / count) * step[:, k, None, None]
        share = ((at >= 0) & ~(at > size[k]) & (count > sample)).astype(np.float32) / count
        at = (at - 0.5).clip(0, size[k] - 1)
        taps = op.concat([at.floor(), at.ceil()], 2).astype(np.int64)
        upper = share * (at - at.floor())
        zeros = op("ConstantOfShape", op.integers(xyxy.length(), side, size[k]), dtype=np.float32)
        return op("ScatterElements", zeros, taps, op.concat([share - upper, upper], 2), axis=2, reduction="add")

    # Two products of matrices take a fraction of GridSample's time.
    rows = (weights(1) @ source.reshape(size[1], -1)).reshape(xyxy.length(), side, size[0], -1)
    return weights(0)[:, None] @ rows
