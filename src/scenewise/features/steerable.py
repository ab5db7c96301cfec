"""The gist of Murphy, Torralba, Eaton and Freeman (section 3.1): the energy in the bands of a steerable pyramid."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from scenewise.arrays import Floats, Pixels
from scenewise.features.bands import LARGEST_SIDE, MOST_BLOCKS, Band, BandGist, whole_number


@dataclass(frozen=True)
class Steerable(BandGist):
    """The whole image, grey and squeezed to an even `size`, in the complex steerable pyramid.

    A band's modulus is its local energy, whatever the phase. No band is subsampled. The defaults give 128 values.
    """

    margin: ClassVar[int] = 16
    size: int = 128
    orientations: int = 4
    scales: int = 2
    blocks: int = 4

    def __post_init__(self) -> None:
        for name, most in (("size", LARGEST_SIDE), ("orientations", 16), ("scales", 12), ("blocks", MOST_BLOCKS)):
            object.__setattr__(self, name, whole_number(name, getattr(self, name), most))
        object.__setattr__(self, "size", self.size + self.size % 2)  # on an odd grid, filters are half a bin off

    def planes(self, pixels: Pixels) -> list[Floats]:
        from scenewise.features.resampling import grey_square

        return [grey_square(pixels, self.size, crop=False) / 255]

    def bands(self) -> Iterator[Band]:
        half_circle = np.exp(1j * np.pi * np.linspace(-0.5, 0.5, 181))
        for peak in (2.0 ** -(scale + 2) for scale in range(self.scales)):
            for turn in (math.pi * orientation / self.orientations for orientation in range(self.orientations)):
                outline = 2 * peak * half_circle * np.exp(1j * turn)
                yield Band(partial(_gain, peak, self.orientations - 1, turn), outline)


def _gain(peak: float, order: int, turn: float, u: Floats, v: Floats) -> Floats:
    """Return a cosine of log frequency, an octave each way, times a power of the cosine of the angle, on one side."""
    strength = 2 * math.sqrt(4**order / ((order + 1) * math.comb(2 * order, order)))
    octaves = np.log2((np.hypot(u, v) / peak).clip(0.5, 2))
    facing = np.cos(np.arctan2(v, u) - turn)
    return np.where((facing > 1e-6) & (np.abs(octaves) < 1), strength * np.cos(np.pi / 2 * octaves) * facing**order, 0)
