"""From decoded values of any depth and channels to 8-bit RGB: one rule for images, arrays and video."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenewise.arrays import Pixels
from scenewise.errors import InputError
from scenewise.io.depth import bits_for

BACKGROUND = 255
"""The grey level that shows through transparent pixels."""


def as_rgb(values: NDArray[Any], bits: int | None = None) -> Pixels:
    """Return grey, RGB or RGBA values as C-contiguous RGB bytes. `bits` is how many of a 16-bit value's are in use."""
    planes = values[..., None] if values.ndim == 2 else values
    if planes.ndim != 3 or planes.shape[2] not in (1, 3, 4) or planes.size == 0:
        raise InputError(f"an image has shape (height, width) or (height, width, 1, 3 or 4), not {values.shape}")
    if values.dtype.name not in ("uint8", "uint16", "int16"):
        raise InputError(f"{values.dtype.name} pixels have no fixed range; convert them to uint8 (0 to 255) or uint16")
    colour, alpha = planes[..., :3], planes[..., 3:]
    if values.itemsize == 2:
        bits = bits or bits_for(int(colour.max()))
        colour = _as_bytes(colour, bits)
        # Opacity has the colours' scale or the type's, as the writer pleased.
        alpha = _as_bytes(alpha, bits if alpha.max(initial=0) < 2**bits else np.iinfo(values.dtype).max.bit_length())
    if alpha.size:
        opacity = alpha / np.float32(255)
        colour = np.rint(colour * opacity + BACKGROUND * (1 - opacity)).astype(np.uint8)
    return np.ascontiguousarray(np.stack([colour[..., 0]] * 3, axis=2) if colour.shape[2] == 1 else colour)


def digest(pixels: Pixels) -> bytes:
    """Return a key that two images share only if all their pixels are the same."""
    key = hashlib.sha256(str(pixels.shape).encode())
    key.update(pixels.data)
    return key.digest()


def _as_bytes(values: NDArray[Any], bits: int) -> Pixels:
    return np.asarray((values >> (bits - 8)).clip(0, 255), dtype=np.uint8)
