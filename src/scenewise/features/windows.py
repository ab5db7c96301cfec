"""Where the backbone looks: the whole image, and overlapping tiles when its objects are small."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from scenewise.arrays import Floats, Pixels

PATCH = 14
"""The side of a backbone patch, in the pixels that the backbone is given."""
TILE = 32
"""The side of a tile in patches. Attention costs the square of the patches, so larger passes are poor value."""
OVERLAP = 8
"""How many patches neighbouring tiles share at least. An object up to this size is whole in some tile."""
LEAST_SIDE = 1.5
"""Objects whose longer side is fewer patches than this are left to the next finer level, if there is one."""

# A handful of shapes keeps the aspect ratio nearly true, and still lets training batch images without padding.
ASPECTS = np.array([1 / 8, 1 / 4, 1 / 2, 3 / 4, 1, 4 / 3, 2, 4, 8])
FINEST_PATCH = 10
"""The fewest image pixels across a patch: enlarging further shows nothing new."""
LEVEL_STEP = 4.0
LEAST_ZOOM = 1.25
GREY = 114
REDUCING_GAP = 3.0


@dataclass(frozen=True)
class Window:
    """A part of an image, in its pixels, and the grid of patches that it is stretched onto."""

    left: float
    top: float
    width: float
    height: float
    columns: int
    rows: int

    @property
    def patch_size(self) -> float:
        """The mean side of a patch in image pixels."""
        return math.sqrt(self.width * self.height / (self.columns * self.rows))

    def to_grid(self, xyxy: Floats) -> Floats:
        """Return boxes in image pixels as boxes in patches."""
        return (xyxy - self._corner) / self._scale

    def to_image(self, xyxy: Floats) -> Floats:
        """Return boxes in patches as boxes in image pixels."""
        return xyxy * self._scale + self._corner

    def cut(self, image: Image.Image) -> Pixels:
        """Return the window's pixels, shape (14 rows, 14 columns, 3). Whatever lies outside the image is grey."""
        whole = np.array([[0.0, 0.0, *image.size]])
        inside = np.rint(self.to_grid(whole).clip(0, [self.columns, self.rows] * 2) * PATCH).astype(int)
        x0, y0, x1, y1 = inside[0]
        pixels = np.full((self.rows * PATCH, self.columns * PATCH, 3), GREY, dtype=np.uint8)
        if x1 > x0 and y1 > y0:
            box = self.to_image(inside / PATCH).clip(0, whole[0, [2, 3, 2, 3]])[0]
            part = image.resize((x1 - x0, y1 - y0), Image.Resampling.BICUBIC, tuple(box), reducing_gap=REDUCING_GAP)
            pixels[y0:y1, x0:x1] = np.asarray(part)
        return pixels

    @property
    def _corner(self) -> Floats:
        return np.array([self.left, self.top] * 2)

    @property
    def _scale(self) -> Floats:
        return np.array([self.width / self.columns, self.height / self.rows] * 2)


@dataclass(frozen=True)
class Sampling:
    """How finely images are seen: `whole` patches for the one pass over all of it, `tiled` over its finest tiles.

    Both count patches for the entire image, so objects keep their size in patches whatever the image's resolution.
    `tiled` is 0 where one pass is enough.
    """

    whole: int
    tiled: int = 0

    def __post_init__(self) -> None:
        if not 1 <= self.whole <= (2 * TILE) ** 2 or self.tiled < 0:
            raise ValueError("an image cannot be seen in that many patches")

    def levels(self, width: int, height: int) -> list[list[Window]]:
        """Return the windows at each zoom, from the whole image to the finest tiles."""
        aspect = ASPECTS[np.abs(np.log(ASPECTS * height / width)).argmin()]
        columns, rows = (max(1, round(math.sqrt(self.whole * ratio))) for ratio in (aspect, 1 / aspect))
        whole = Window(0, 0, width, height, columns, rows)
        finest = max(FINEST_PATCH, math.sqrt(width * height / self.tiled)) if self.tiled else math.inf
        zoom = whole.patch_size / finest
        if zoom < LEAST_ZOOM:
            return [[whole]]
        count = math.ceil(math.log(zoom, LEVEL_STEP))
        sizes = np.geomspace(whole.patch_size, finest, count + 1)[1:]
        return [[whole], *(_tiles(width, height, float(size)) for size in sizes)]


def _tiles(width: int, height: int, patch_size: float) -> list[Window]:
    side = TILE * patch_size

    def starts(length: int) -> list[float]:
        steps = math.ceil(max(length - side, 0) / ((TILE - OVERLAP) * patch_size))
        return [float(start) for start in np.linspace(0, max(length - side, 0), steps + 1)]

    return [Window(left, top, side, side, TILE, TILE) for top in starts(height) for left in starts(width)]
