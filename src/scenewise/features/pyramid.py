"""A grey image at any scale, for the detectors that slide one window over it."""

import math

import numpy as np

from scenewise.arrays import Floats, Ints, Pixels
from scenewise.features.frame import Frame
from scenewise.lanes import inlined, kernel

_SIDE = 128
_TAPS = 4  # what a triangle filter needs to shrink by up to 2


class Pyramid:
    """An image's luma, from 0 to 255, with its halved copies made as they are needed."""

    def __init__(self, pixels: Pixels) -> None:
        self.height, self.width = pixels.shape[:2]
        self._octaves = [_luma(pixels.reshape(-1)).reshape(self.height, self.width)]

    @property
    def unit(self) -> float:
        """The step at which the image has the area of 128 x 128 samples."""
        return unit_of(self.width, self.height)

    def cut(self, left: float, top: float, step: float, width: int, height: int) -> Floats:
        """Return (height, width) samples, `step` image pixels apart, of the part with this corner.

        The image is mirrored at its borders, so the part can lie anywhere.
        """
        octave = max(0, math.floor(math.log2(step)))
        while len(self._octaves) <= octave:
            self._octaves.append(_halved(self._octaves[-1]))
        unit = 2.0**octave
        return _resampled(self._octaves[octave], left / unit, top / unit, step / unit, width, height)


def unit_of(width: int, height: int) -> float:
    """Return `Pyramid.unit` for an image of this size."""
    return math.sqrt(width * height) / _SIDE


def pyramid_of(frame: Frame) -> Pyramid:
    """Return the one pyramid that a frame's detector and gist share."""
    if Pyramid not in frame.shared:
        frame.shared[Pyramid] = Pyramid(frame.pixels)
    pyramid: Pyramid = frame.shared[Pyramid]
    return pyramid


@kernel
def _luma(rgb: Pixels) -> Floats:
    grey = np.empty(len(rgb) // 3, np.float32)
    for i in range(len(grey)):
        weighted = np.int32(rgb[3 * i]) * 77 + np.int32(rgb[3 * i + 1]) * 150 + np.int32(rgb[3 * i + 2]) * 29
        grey[i] = np.float32(np.int32(weighted)) * np.float32(1 / 256)
    return grey


@kernel
def _halved(grey: Floats) -> Floats:
    height, width = grey.shape
    half = np.empty(((height + 1) // 2, (width + 1) // 2), np.float32)
    for y in range(len(half)):
        upper, lower, row = grey[2 * y], grey[min(2 * y + 1, height - 1)], half[y]
        row[-1] = (upper[-1] + lower[-1]) * np.float32(0.5)
        for x in range(width // 2):
            row[x] = (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]) * np.float32(0.25)
    return half


@inlined
def _taps(start: float, step: float, count: int, length: int) -> tuple[Ints, Floats]:
    """Return the samples that each output mixes along one axis, and their weights, both of shape (4, count)."""
    sources, weights = np.empty((_TAPS, count), np.uint32), np.empty((_TAPS, count), np.float32)
    for i in range(count):
        centre = start + (i + 0.5) * step - 0.5
        first, total = math.floor(centre) - 1, 0.0
        for tap in range(_TAPS):
            source = first + tap
            weights[tap, i] = max(0.0, max(step, 1.0) - abs(source - centre))
            total += weights[tap, i]
            if not 0 <= source < length:
                source = min(source % (2 * length), (-1 - source) % (2 * length))
            sources[tap, i] = source
        for tap in range(_TAPS):
            weights[tap, i] /= total
    return sources, weights


@kernel
def _resampled(grey: Floats, left: float, top: float, step: float, width: int, height: int) -> Floats:
    ys, down = _taps(top, step, height, grey.shape[0])
    xs, across = _taps(left, step, width, grey.shape[1])
    first, last = xs.min(), xs.max() + 1
    xs -= first
    # Rows go in fours, which share the loads of the columns' taps.
    lines, out = np.empty((4, last - first), np.float32), np.empty((height + 3, width), np.float32)
    for start in range(0, height, 4):
        for row in range(4):
            y = min(start + row, height - 1)
            a, b = grey[ys[0, y], first:last], grey[ys[1, y], first:last]
            c, d = grey[ys[2, y], first:last], grey[ys[3, y], first:last]
            wa, wb, wc, wd = down[0, y], down[1, y], down[2, y], down[3, y]
            for x in range(last - first):
                lines[row, x] = a[x] * wa + b[x] * wb + c[x] * wc + d[x] * wd
        for x in range(width):
            i, j, k, m = xs[0, x], xs[1, x], xs[2, x], xs[3, x]
            wa, wb, wc, wd = across[0, x], across[1, x], across[2, x], across[3, x]
            for row in range(4):
                out[start + row, x] = lines[row, i] * wa + lines[row, j] * wb + lines[row, k] * wc + lines[row, m] * wd
    return out[:height]
