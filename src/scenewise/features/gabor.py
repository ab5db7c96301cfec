"""The Gabor gist of Oliva and Torralba (2001), as LMgist and lear_gist compute it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import ClassVar

import numpy as np

from scenewise.arrays import Floats, Pixels
from scenewise.errors import InputError
from scenewise.features.bands import LARGEST_SIDE, MOST_BLOCKS, Band, BandGist, whole_number

_MOST_SCALES, _MOST_ORIENTATIONS = 16, 64
_RADIAL_SHARPNESS = 3.5
_NEGLIGIBLE = 10.0
"""A filter is cut off where its gain falls under exp(-this)."""


class _GaborBank(BandGist):
    logarithmic: ClassVar[bool] = True
    orientations: tuple[int, ...]

    def __post_init__(self) -> None:
        counts = np.atleast_1d(np.array(self.orientations, object))
        if not 1 <= len(counts) <= _MOST_SCALES:
            raise InputError(f"the gist's orientations must hold one count for each of 1 to {_MOST_SCALES} scales")
        checked = tuple(whole_number("orientations at a scale", count, _MOST_ORIENTATIONS) for count in counts)
        object.__setattr__(self, "orientations", checked)
        object.__setattr__(self, "blocks", whole_number("blocks", self.blocks, MOST_BLOCKS))

    def bands(self) -> Iterator[Band]:
        ring = math.sqrt(_NEGLIGIBLE) * np.exp(2j * np.pi * np.linspace(0, 1, 361))
        for scale, count in enumerate(self.orientations):
            peak, sharpness = 0.3 / 1.85**scale, math.pi * count**2 / 32
            radii = peak * np.maximum(1 + ring.real / math.sqrt(_RADIAL_SHARPNESS), 0)
            for turn in (math.pi * orientation / count for orientation in range(count)):
                outline = radii * np.exp(1j * (ring.imag / math.sqrt(sharpness) - turn))
                yield Band(partial(_gain, peak, sharpness, turn), outline)


@dataclass(frozen=True)
class Gabor(_GaborBank):
    """LMgist: the grey image, resized and cropped to `size`, through `orientations` filters at each scale.

    The finest scale comes first. `cutoff` is the prefilter's, in cycles per image. The defaults give 512 values.
    """

    margin: ClassVar[int] = 32
    stretches: ClassVar[bool] = True
    size: int = 256
    orientations: tuple[int, ...] = (8, 8, 8, 8)
    blocks: int = 4
    cutoff: float = 4.0

    def __post_init__(self) -> None:
        super().__post_init__()
        cutoff: object = self.cutoff
        if not isinstance(cutoff, Real) or not 0 < float(cutoff) < math.inf:
            raise InputError(f"the gist's cutoff must be a number above 0, not {cutoff!r}")
        object.__setattr__(self, "cutoff", float(cutoff))
        object.__setattr__(self, "size", whole_number("size", self.size, LARGEST_SIDE))

    def planes(self, pixels: Pixels) -> list[Floats]:
        from scenewise.features.prefilter import prefiltered
        from scenewise.features.resampling import grey_square

        grey = grey_square(pixels, self.size, crop=True)
        grey -= grey.min()
        grey *= 255 / (grey.max() or 1)  # LMgist leaves a flat image undefined; here it gives zeros
        return prefiltered([grey], self.cutoff, even=True)


@dataclass(frozen=True)
class Lear(_GaborBank):
    """lear_gist (Douze and others, 2009): R, G and B, each on the image's own grid. The defaults give 960 values."""

    margin: ClassVar[int] = 0
    orientations: tuple[int, ...] = (8, 8, 4)
    blocks: int = 4

    def planes(self, pixels: Pixels) -> list[Floats]:
        from scenewise.features.prefilter import prefiltered

        return prefiltered(list(pixels.transpose(2, 0, 1)), 4.0, even=False)


def _gain(peak: float, sharpness: float, turn: float, u: Floats, v: Floats) -> Floats:
    angle = np.abs(np.arctan2(v, u) + turn)
    angle = np.minimum(angle, 2 * math.pi - angle)
    exponent = _RADIAL_SHARPNESS / peak**2 * (np.sqrt(u**2 + v**2) - peak) ** 2 + sharpness * angle**2
    gain: Floats = np.exp(-np.minimum(exponent, 2 * _NEGLIGIBLE))  # subnormal numbers are slow on many processors
    return gain
