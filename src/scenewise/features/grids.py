"""The conventions of the Fourier gists: frequencies, mirrored borders and blocks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenewise.arrays import Floats, Ints


def frequencies(length: int) -> Floats:
    """Return the cycles per pixel along a centred spectrum, whose constant term lies at (length + 1) // 2.

    As in lear_gist, an odd length is half a bin off.
    """
    return ((np.arange(length) - length / 2) / length).astype(np.float32)


def uncentred(gains: Floats) -> Floats:
    """Return gains on a centred spectrum in the order of NumPy's transforms."""
    return np.fft.fftshift(gains)  # and not its inverse, which differs on odd lengths


def block_edges(length: int, count: int) -> tuple[Ints, Ints]:
    """Return each block's start and size. Where there are more blocks than pixels, some share one."""
    edges = np.arange(count + 1) * length // count
    return edges[:-1], np.maximum(edges[1:] - edges[:-1], 1)


def mirrored(plane: NDArray[Any], before: int, after: int) -> NDArray[Any]:
    """Return a plane extended on both axes by its mirror image, in which each edge pixel appears again."""
    return np.pad(plane, (before, after), "symmetric") if before or after else plane
