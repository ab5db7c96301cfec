"""The Gabor gists' first step: take the logarithm, remove the local mean and divide by the local contrast.

The Gaussian low-pass keeps only a few dozen frequencies, so it is a few thin matrix products at any image size.
"""

from collections.abc import Sequence
from functools import lru_cache, reduce

import numpy as np

from scenewise.arrays import Floats, Pixels
from scenewise.features.grids import frequencies, mirrored, uncentred
from scenewise.lanes import WIDTH, kernel, load, splat, store

_MARGIN = 5
_LEAST_GAIN = 1e-7


def prefiltered(planes: Sequence[Floats | Pixels], cutoff: float, *, even: bool) -> list[Floats]:
    """Return an image's channels, which hold values from 0 to 255, with their contrast made even.

    The low-pass has half its gain at `cutoff` cycles per image. With `even`, an odd square grows by a mirrored pixel.
    """
    height, width = planes[0].shape
    details = []
    for plane in planes:
        detail = np.add(mirrored(mirrored(plane, _MARGIN, _MARGIN), 0, even * height % 2), 1, dtype=np.float32)
        np.log(detail, out=detail)
        detail -= _low_pass(detail, cutoff)[0]
        details.append(detail)
    contrast, imaginary = _low_pass(reduce(np.add, details) ** 2, cutoff)
    if imaginary is not None:
        np.hypot(contrast, imaginary, out=contrast)
    np.sqrt(np.abs(contrast, out=contrast), out=contrast)
    contrast /= len(details)
    contrast += 0.2
    inside = np.s_[_MARGIN : _MARGIN + height, _MARGIN : _MARGIN + width]
    return [details.pop(0)[inside] / contrast[inside] for _ in planes]


def _low_pass(plane: Floats, cutoff: float) -> tuple[Floats, Floats | None]:
    """Return the real part, and the imaginary part that an odd side causes by putting the filter half a bin off."""
    (down, down_real, down_imaginary), (across, *back) = (_waves(side, cutoff) for side in plane.shape)
    amounts = product(across, product(down, plane).T).T
    real, imaginary = (product(amounts, waves) for waves in back)
    if plane.shape[0] % 2 == plane.shape[1] % 2 == 0:
        return product(down_real.T, real), None
    both = np.vstack([down_real, down_imaginary]).T
    return product(both, np.vstack([real, -imaginary])), product(both, np.vstack([imaginary, real]))


@lru_cache(maxsize=8)
def _waves(length: int, cutoff: float) -> tuple[Floats, Floats, Floats]:
    """Return the orthonormal waves that pass, shape (waves, length), and the two parts of what each one becomes."""
    with np.errstate(over="ignore"):
        gains = uncentred(np.exp2(-((frequencies(length).astype(float) * length / cutoff) ** 2)))
    bins = np.flatnonzero(np.maximum(gains, np.roll(gains[::-1], 1)) >= min(_LEAST_GAIN, gains.max()))
    phases = 2 * np.pi * np.outer(bins, np.arange(length)) / length
    waves = (np.cos(phases) + np.sin(phases)) / np.sqrt(length)  # Hartley's basis, which is real
    passed = np.fft.ifft(np.fft.fft(waves) * gains)
    return waves.astype(np.float32), passed.real.astype(np.float32), passed.imag.astype(np.float32)


def product(a: Floats, b: Floats) -> Floats:
    """Return `a @ b` in float32 on the calling thread. BLAS would start threads that fight those of other images."""
    columns = b.shape[1]
    if columns < 2 * WIDTH:
        wide = np.zeros((len(b), 2 * WIDTH), np.float32)
        wide[:, :columns] = b
        b = wide
    result = np.empty((len(a), b.shape[1]), np.float32)
    _multiply(np.ascontiguousarray(a, np.float32), np.ascontiguousarray(b, np.float32), result)
    return result[:, :columns]


@kernel
def _multiply(a: Floats, b: Floats, result: Floats) -> None:
    """Work in tiles of 4 x 32. The last ones overlap their neighbours, so that nothing needs padding."""
    last, columns = len(a) - 1, b.shape[1]
    for left in range(0, columns, 2 * WIDTH):
        x = min(left, columns - 2 * WIDTH)
        for y0 in range(0, len(a), 4):
            y1, y2, y3 = min(y0 + 1, last), min(y0 + 2, last), min(y0 + 3, last)
            p0 = p1 = p2 = p3 = q0 = q1 = q2 = q3 = splat(0.0)
            for k in range(len(b)):
                p, q = load(b, k * columns + x), load(b, k * columns + x + WIDTH)
                a0, a1, a2, a3 = a[y0, k], a[y1, k], a[y2, k], a[y3, k]
                p0, p1, p2, p3 = p0 + p * a0, p1 + p * a1, p2 + p * a2, p3 + p * a3
                q0, q1, q2, q3 = q0 + q * a0, q1 + q * a1, q2 + q * a2, q3 + q * a3
            for y, p, q in ((y0, p0, q0), (y1, p1, q1), (y2, p2, q2), (y3, p3, q3)):
                store(result, y * columns + x, p)
                store(result, y * columns + x + WIDTH, q)
