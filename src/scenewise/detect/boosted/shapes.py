"""The windows that a set's labels call for: their size, a shape for each view of a class, and the scales to search."""

import math
from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.boxes import sizes
from scenewise.dataset import Dataset
from scenewise.detect.boosted.cascade import CELL
from scenewise.detect.boosted.search import PER_OCTAVE, Shape
from scenewise.features.pyramid import unit_of

_SMALLEST_SIDE, _FEWEST_CELLS, _MOST_ELONGATED = 16, 5, 8.0
_MOST_VIEWS, _FEWEST_BOXES, _VIEW_SPREAD = 3, 20, 0.3
_UNDER, _MOST_ZOOM = 0.8, 0.4
_ANY_SIZE = 100 * PER_OCTAVE


@dataclass(frozen=True, eq=False)
class Plan:
    """The shapes, and the detector's `unit`. `owners[image][box]` is the shape that learns a box, or -1 for none."""

    shapes: tuple[Shape, ...]
    unit: float | None
    owners: list[Ints]


def plan_shapes(dataset: Dataset, crops: bool, side: float, margin: int) -> Plan:
    """Choose windows of about `side` x `side` pixels' area, or smaller ones for classes whose objects are.

    A window reaches `margin` cells beyond its object on each side.
    """
    samples = dataset.samples
    counts = [len(sample.labels) for sample in samples]
    extents = np.concatenate([sizes(sample.labels.xyxy) for sample in samples])
    class_ids = np.concatenate([np.where(s.labels.ignored, -1, s.labels.class_ids) for s in samples])
    sides = np.sqrt(extents.prod(axis=1))
    aspects = np.log(np.clip(extents[:, 0] / extents[:, 1], 1 / _MOST_ELONGATED, _MOST_ELONGATED))
    units = np.repeat([unit_of(sample.width, sample.height) for sample in samples], counts)
    views = [
        (int(class_id), members[view])
        for class_id in np.unique(class_ids[class_ids >= 0])
        for members in [np.flatnonzero(class_ids == class_id)]
        for view in _views(aspects[members])
    ]
    # Crops say nothing of sizes in a scene, so the search starts a little under theirs, or under twice the window's.
    starts = [_UNDER * float(np.clip(np.median(sides[own]) / side, _MOST_ZOOM, 2)) for _, own in views]
    unit = min(starts) if crops else None

    shapes: list[Shape] = []
    owners = np.full(len(sides), -1)
    for (class_id, own), start in zip(views, starts, strict=True):
        modest = float(np.quantile(sides[own], 0.2))
        small = side if crops else float(np.clip(modest, _SMALLEST_SIDE, side))
        stretch = math.exp(np.median(aspects[own]) / 2)
        box = (small / stretch, small * stretch)
        rows, columns = (max(round(length / CELL) + 2 * margin, _FEWEST_CELLS) for length in box)
        if unit:
            first, last = math.floor(PER_OCTAVE * math.log2(start / unit)), _ANY_SIZE
        else:
            levels = PER_OCTAVE * np.log2(sides[own] / small / units[own])
            # Enlarging is dear and adds no detail, so it is only for a class whose objects are mostly under 16 pixels.
            finest = PER_OCTAVE * np.log2(np.clip(modest / small, _MOST_ZOOM, 1) / np.median(units[own]))
            first, last = round(max(np.quantile(levels, 0.05) - 1, finest)), round(levels.max()) + 2
            own = own[levels >= first - 1]
        if len(own):
            owners[own] = len(shapes)
            shapes.append(Shape(class_id, (rows, columns), box, (first, last)))
    return Plan(tuple(shapes), unit, np.split(owners, np.cumsum(counts)[:-1]))


def _views(aspects: Floats) -> list[Ints]:
    """Split a class's boxes by log aspect ratio, with k-means, into the fewest views that each have one shape."""
    best = np.zeros(len(aspects), dtype=int)
    for count in range(1, _MOST_VIEWS + 1):
        centres = np.quantile(aspects, (np.arange(count) + 0.5) / count)
        for _ in range(20):
            nearest = np.abs(aspects[:, None] - centres).argmin(axis=1)
            members = np.bincount(nearest, minlength=count)
            centres = np.bincount(nearest, aspects, count) / np.maximum(members, 1)
        if members.min() < _FEWEST_BOXES:
            break
        best = nearest
        if np.std(aspects - centres[nearest]) < _VIEW_SPREAD:
            break
    return [np.flatnonzero(best == view) for view in np.unique(best)]
