"""The layout of the networks' inputs and outputs, which training and detection must agree on. Units are patches."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from scenewise.arrays import Floats, Pixels
from scenewise.boxes import centres, sizes
from scenewise.features.crops import resample
from scenewise.features.windows import PATCH

Tokens = NDArray[np.int8]
"""A window's reduced tokens, shape (rows, columns, channels), the most telling channels first."""

SUBCELLS = 2
"""The head answers this many times along each side of a patch, so that small neighbours get a cell each."""
CROP_CELLS = 12
CROP_PIXELS = 4 * CROP_CELLS
CROP_CHANNELS = 192
PIXEL_SAMPLES, TOKEN_SAMPLES = 2, 1  # at most, along each side of a crop's cell
CROP_MARGIN = 1.6
"""The side of the refiner's crop, as a multiple of the box's."""


def cell_centres(rows: int, columns: int) -> Floats:
    """Return x and y of each of the head's cells, row by row, shape (cells, 2)."""
    y, x = np.indices((rows * SUBCELLS, columns * SUBCELLS))
    return (np.column_stack([x.ravel(), y.ravel()]) + 0.5) / SUBCELLS


def mirrored(xyxy: Floats) -> Floats:
    """Return boxes with left and right swapped, whose crops come out mirrored. Doing it twice undoes it."""
    return xyxy[:, [2, 1, 0, 3]]


def crops(windows: Sequence[tuple[Pixels, Tokens]], xyxy: Floats) -> tuple[Floats, Floats]:
    """Return the pixels and the tokens around each box, which lies in the window at the same position."""
    reach = sizes(xyxy) * CROP_MARGIN / 2
    regions = np.hstack([centres(xyxy) - reach, centres(xyxy) + reach])
    channels = min(CROP_CHANNELS, windows[0][1].shape[2])
    pixel_crops = np.empty((len(xyxy), CROP_PIXELS, CROP_PIXELS, 3), dtype=np.float32)
    token_crops = np.empty((len(xyxy), CROP_CELLS, CROP_CELLS, channels), dtype=np.float32)
    for (pixels, tokens), region, pixel_crop, token_crop in zip(
        windows, regions, pixel_crops, token_crops, strict=True
    ):
        resample(pixels, region * PATCH, PIXEL_SAMPLES, pixel_crop)
        resample(tokens, region, TOKEN_SAMPLES, token_crop)
    return pixel_crops, token_crops


def spans(xyxy: Floats) -> Floats:
    """Return the unit of each edge's shift, shape (n, 4): the box's width or height, negative where mirrored."""
    return np.tile(sizes(xyxy), 2)
