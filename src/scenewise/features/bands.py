"""What the Gabor and steerable gists share: each value is the mean modulus of one oriented band in one block."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import lru_cache
from numbers import Integral
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenewise.arrays import Floats, Pixels
from scenewise.errors import InputError
from scenewise.features.frame import Frame
from scenewise.features.grids import frequencies, mirrored

if TYPE_CHECKING:
    from scenewise.features.fourier import Filters

LARGEST_SIDE = 4096
MOST_BLOCKS = 256
_LARGEST_KEPT_BANK = 48_000_000  # pixels x bands; about a third of them are stored, at 4 bytes each
_building = threading.Lock()


class Band(NamedTuple):
    """A filter: its `gain(u, v)` at frequencies across and down, in cycles per pixel.

    The gain is negligible outside the `outline`, whose points are u + iv.
    """

    gain: Callable[[Floats, Floats], Floats]
    outline: NDArray[np.complex128]


class BandGist(ABC):
    """The base of frozen dataclasses. Numba is imported on first use, since loading any model imports these."""

    margin: ClassVar[int]
    """The pixels mirrored on each side, so that responses do not wrap round."""
    logarithmic: ClassVar[bool] = False
    """Whether the planes hold the logarithm of brightness."""
    stretches: ClassVar[bool] = False
    """Whether the darkest and brightest pixels are made black and white first."""
    blocks: int

    @abstractmethod
    def planes(self, pixels: Pixels) -> list[Floats]:
        """Return what is filtered: for each channel, an array of shape (height, width)."""

    @abstractmethod
    def bands(self) -> Iterator[Band]:
        """Yield the filters, finest scale first."""

    def describe(self, frame: Frame) -> Floats:
        """Return the values in the order (channel, band, block column, block row)."""
        from scenewise.features.fourier import block_means, centred_spectrum

        planes = self.planes(frame.pixels)
        shape = (planes[0].shape[0] + 2 * self.margin, planes[0].shape[1] + 2 * self.margin)
        # Each plane is let go as its spectrum is made, since they can be as large as a photograph.
        spectra = [centred_spectrum(mirrored(planes.pop(0), self.margin, self.margin)) for _ in range(len(planes))]
        with _building:
            bank = _kept_bank(self, shape) or _filters(self, shape)
        means = [block_means(spectra, shape, filters, self.margin, self.blocks) for filters in bank]
        return np.concatenate(means, axis=1).ravel()


@lru_cache(maxsize=4)
def _kept_bank(gist: BandGist, shape: tuple[int, int]) -> list["Filters"]:
    """Return all the filters joined into one item, or nothing if they are too large to keep."""
    from scenewise.features.fourier import Filters

    if shape[0] * shape[1] * len(list(gist.bands())) > _LARGEST_KEPT_BANK:
        return []
    boxes, gains = zip(*_filters(gist, shape), strict=True)
    return [Filters(np.concatenate(boxes), np.concatenate(gains))]


def _filters(gist: BandGist, shape: tuple[int, int]) -> Iterator["Filters"]:
    from scenewise.features.fourier import sampled

    v, u = map(frequencies, shape)
    for gain, outline in gist.bands():
        yield sampled(gain, u, v, _covering(u, outline.real), _covering(v, outline.imag))


def _covering(axis: Floats, values: Floats) -> slice:
    """Return the bins of a rising axis from just under the values to just over them."""
    low, high = np.searchsorted(axis, [values.min(), values.max()])
    return slice(max(int(low) - 1, 0), int(high) + 1)


def whole_number(name: str, value: object, most: int) -> int:
    """Return a gist's parameter as a plain int, or say what is wrong with it."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise InputError(f"the gist's {name} must be a whole number from 1 to {most}, not {value!r}")
    return int(value)
