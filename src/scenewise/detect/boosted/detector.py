"""A trained sliding-window detector."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.boxes import clip
from scenewise.detect.boosted.cascade import CELL, Cascade, Features, peaks
from scenewise.detect.boosted.search import Shape, Tile, tiles
from scenewise.detect.suppression import merge
from scenewise.detections import Detections
from scenewise.features.filter_gist import offer
from scenewise.features.frame import Frame, Shared
from scenewise.features.pyramid import Pyramid, pyramid_of, unit_of
from scenewise.focus import Focus
from scenewise.learn.boosting import Stumps
from scenewise.logistic import expit

OVERLAP = 0.25
_UNITS = (0.25, 1000)
_MOST_WEAK, _WEAK = 300, 0.05  # of the candidates under this score, an image keeps only so many
_PER_PIXEL, _PER_SPAN, _PER_WINDOW = 8e-6, 0.01, 1.5e-5  # milliseconds, for `moments`; `fragments` take longer


@dataclass(frozen=True, eq=False)
class View:
    """The classifier for one shape of one class. A window is rejected when its sum falls to that round's floor.

    `platt` is the slope and offset that turn the final sum into log odds (Platt 1999).
    """

    shape: Shape
    features: Features
    stumps: Stumps
    floors: Floats
    platt: tuple[float, float]

    def __post_init__(self) -> None:
        if (
            self.shape.cells != self.features.cells
            or self.floors.ndim != 1
            or {column.shape for column in self.cascade} != {self.floors.shape}
            or not np.isfinite(self.cascade[2:4]).all()
            or not np.isin(self.stumps.features, range(len(self.features))).all()
        ):
            raise ValueError("a classifier does not fit its window")  # the kernels check no bounds

    @cached_property
    def cascade(self) -> Cascade:
        numbers = self.stumps.thresholds, self.stumps.below, self.stumps.above, self.floors
        thresholds, below, above, floors = (np.asarray(column, np.float32) for column in numbers)
        return np.asarray(self.stumps.features, np.int64), thresholds, below, above, floors

    def peaks(self, tile: Tile, maps: Floats, position: int) -> tuple[Floats, Floats]:
        """Return the cells (n, 2) and the sums of the windows that pass the cascade and beat their neighbours."""
        span = tile.spans[position]
        found = peaks(self.features.scan(maps, self.cascade, span))
        return found[:, :2] + span[:2], found[:, 2]


@dataclass(frozen=True, eq=False)
class BoostedDetector:
    """Views of one family of features, which share the filters' work.

    `unit` is the step of level 0, in pixels, for a detector that learned from crops. It is None where sizes are
    relative to the image.
    """

    classes: tuple[str, ...]
    views: tuple[View, ...]
    unit: float | None

    def __post_init__(self) -> None:
        if len({type(view.features) for view in self.views}) > 1:
            raise ValueError("the views are of two families")  # each kernel would read the other's maps out of bounds
        if self.unit is not None and not (
            _UNITS[0] <= self.unit <= _UNITS[1] and all(view.shape.levels[0] >= 0 for view in self.views)
        ):
            raise ValueError("the search would enlarge images without end")

    def detect(self, frame: Frame, focus: Focus | None = None) -> Detections:
        pyramid = pyramid_of(frame)
        return self.search(pyramid, self.unit or pyramid.unit, frame.shared, focus)

    def work(self, width: int, height: int, focus: Focus | None) -> float:
        """Count the pixels that are filtered, the spans and their windows."""
        return sum(
            _PER_PIXEL * CELL**2 * tile.cells[0] * tile.cells[1]
            + sum(_PER_SPAN + _PER_WINDOW * down * across for _, _, down, across in tile.spans.values())
            for tile in self._tiles(width, height, self.unit or unit_of(width, height), focus)
        )

    def search(self, pyramid: Pyramid, unit: float, shared: Shared, focus: Focus | None = None) -> Detections:
        """Return `detect`, with any step for level 0."""
        if not self.views:
            return Detections([], [], [], self.classes)
        xyxy, sums, owners = self.windows(pyramid, unit, shared, focus)
        slopes, offsets = np.array([view.platt for view in self.views])[owners].T
        # Labels in scenes end at the image's border, but a crop holds the whole of its object.
        xyxy = xyxy if self.unit else clip(xyxy, pyramid.width, pyramid.height)
        found = merge(Detections(xyxy, expit(slopes * sums + offsets), self._class_ids[owners], self.classes), OVERLAP)
        return found[: _MOST_WEAK + int((found.scores >= _WEAK).sum())]

    def windows(
        self, pyramid: Pyramid, unit: float, shared: Shared, focus: Focus | None = None
    ) -> tuple[Floats, Floats, Ints]:
        """Return the boxes of all views' `peaks` in the focus, their sums, and the position of each one's view."""
        found: list[tuple[Floats, Floats, Ints]] = [(np.zeros((0, 4)), np.zeros(0), np.zeros(0, np.int64))]
        for tile in self._tiles(pyramid.width, pyramid.height, unit, focus):
            planes = tile.planes(pyramid)
            if not self.unit and tile.row <= 0 and tile.column <= 0:
                offer(shared, pyramid, tile.step, planes[:, -CELL * tile.row :, -CELL * tile.column :])
            maps = self.views[0].features.maps(planes)
            for position in tile.spans:
                cells, sums = self.views[position].peaks(tile, maps, position)
                if len(sums):
                    found.append((tile.boxes(self.views[position].shape, cells), sums, np.full(len(sums), position)))
        xyxy, sums, owners = (np.concatenate(column) for column in zip(*found, strict=True))
        kept = focus.holds(xyxy, self._class_ids[owners]) if focus else slice(None)
        return xyxy[kept], sums[kept], owners[kept]

    @cached_property
    def _class_ids(self) -> Ints:
        return np.array([view.shape.class_id for view in self.views])

    def _tiles(self, width: int, height: int, unit: float, focus: Focus | None) -> Iterable[Tile]:
        every = tiles(width, height, tuple(view.shape for view in self.views), unit) if self.views else ()
        return filter(None, (tile.narrowed(focus) for tile in every)) if focus else every
