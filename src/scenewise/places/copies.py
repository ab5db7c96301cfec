"""Altered copies of a training image, which stand in for another visit: a step aside, and after dark."""

import numpy as np
from PIL import Image

from scenewise.arrays import Ints, Pixels

_SHIFT, _SHEAR, _TILT = (0.08, 0.2), 0.25, 0.08  # as shares of the image's sides
_GAIN, _GAMMA, _NOISE = (0.1, 0.5), (1.0, 1.8), (3.0, 12.0)
_LARGEST_SIDE = 640  # noise in finer pixels would average out before any gist saw it


def with_copies(pixels: Pixels, rng: np.random.Generator) -> tuple[Pixels, Pixels, Pixels]:
    """Return the image, a view from one side, and a dark and noisy view from the other."""
    side = int(rng.choice([-1, 1]))
    small = np.asarray(Image.fromarray(pixels).reduce(-(-max(pixels.shape[:2]) // _LARGEST_SIDE)))
    return pixels, _from_aside(small, side, rng), _darkened(_from_aside(small, -side, rng), rng)


def _from_aside(pixels: Pixels, side: int, rng: np.random.Generator) -> Pixels:
    """Turn the camera, and shear as a sidestep shears the ground. What comes into view is a reflection.

    A crop would be simpler, but it looks like a step forward, and a model that learns from crops runs late.
    """
    height, width = pixels.shape[:2]
    shifts = side * rng.uniform(*_SHIFT) + rng.uniform(-_SHEAR, _SHEAR) * np.linspace(-0.5, 0.5, height)
    columns = np.arange(width) + np.rint(shifts * width).astype(int)[:, None]
    rows = np.arange(height)[:, None] + round(rng.uniform(-_TILT, _TILT) * height)
    moved: Pixels = pixels[_reflected(rows, height), _reflected(columns, width)]
    return moved


def _reflected(positions: Ints, length: int) -> Ints:
    return np.minimum(positions % (2 * length), (-1 - positions) % (2 * length))


def _darkened(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    tones = 255 * rng.uniform(*_GAIN) * np.linspace(0, 1, 256) ** rng.uniform(*_GAMMA)
    return np.asarray(rng.normal(tones[pixels], rng.uniform(*_NOISE)).round().clip(0, 255), dtype=np.uint8)
