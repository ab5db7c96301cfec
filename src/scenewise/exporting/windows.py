"""The twin of `features.windows`. Layouts are in double precision, so that they round as they do there."""

import math
from dataclasses import dataclass

import numpy as np

from scenewise.exporting.resizing import resize, size_of
from scenewise.exporting.tracing import Value
from scenewise.features.windows import (
    ASPECTS,
    FINEST_PATCH,
    GREY,
    LEAST_ZOOM,
    LEVEL_STEP,
    OVERLAP,
    PATCH,
    TILE,
    Sampling,
)


@dataclass(frozen=True, eq=False)
class Window:
    """Pairs of x and y: the `corner` and `extent` in the image's pixels, and the `grid` of patches."""

    corner: Value
    extent: Value
    grid: Value

    def to_grid(self, point: Value) -> Value:
        return (point - self.corner) / (self.extent / self.grid)

    def to_image(self, xyxy: Value) -> Value:
        scale, corner = (pair[[0, 1, 0, 1]].astype(np.float32) for pair in (self.extent / self.grid, self.corner))
        return xyxy * scale + corner

    def cut(self, image: Value) -> Value:
        """Return the window's pixels, shape (14 rows, 14 columns, 3). Its corner lies in the image."""
        op, size = image.op, size_of(image)
        inside = (self.to_grid(size).at_most(self.grid) * PATCH).round().at_least(1)
        end = (inside / PATCH * (self.extent / self.grid) + self.corner).at_most(size)
        spare = self.grid * PATCH - inside
        padding = op.integers(0, 0, 0, spare[1], spare[0], 0)
        return op("Pad", resize(image, self.corner, end, inside), padding, np.uint8(GREY))


def whole_window(sampling: Sampling, size: Value) -> Window:
    op = size.op
    examples = [sampling.levels(round(1200 * aspect), 1200)[0][0] for aspect in ASPECTS]
    grids = op.constant([[window.columns, window.rows] for window in examples], np.float64)
    nearest = (-abs((ASPECTS * size[1] / size[0]).log())).astype(np.float32).argmax(0)
    return Window(size * 0, size, grids[nearest])


def all_windows(sampling: Sampling, size: Value) -> tuple[Window, Value]:
    """Return the windows of a tiled sampling, a row for each and the whole image first, and which are the finest."""
    op, whole = size.op, whole_window(sampling, size)
    area = size[0] * size[1]
    finest = (area / sampling.tiled).sqrt().at_least(FINEST_PATCH)
    zoom = (area / (whole.grid[0] * whole.grid[1])).sqrt() / finest
    levels = (zoom.log() / math.log(LEVEL_STEP)).ceil() * (zoom >= LEAST_ZOOM).astype(np.float64)

    def tiles(level: Value) -> list[Value]:
        finer = levels - level.astype(np.float64) - 1
        patch = finest * zoom ** (finer / levels)
        room = (size - TILE * patch).at_least(0)
        steps = (room / ((TILE - OVERLAP) * patch)).ceil()
        x, y = (op.arange(0, steps[k] + 1) * (room[k] / steps[k].at_least(1)) for k in (0, 1))
        corners = op.stack([x + 0 * y[:, None], 0 * x + y[:, None]]).reshape(-1, 2)
        zeros = corners * 0
        return [op.concat([corners, zeros + TILE * patch, zeros + TILE, zeros[:, :1] + finer], 1)]

    first = op.concat([whole.corner, whole.extent, whole.grid, levels[None]])
    table = op.concat([first, *op.loop(levels.astype(np.int64), tiles)]).reshape(-1, 7)
    return Window(table[:, :2], table[:, 2:4], table[:, 4:6]), table[:, 6] < 1
