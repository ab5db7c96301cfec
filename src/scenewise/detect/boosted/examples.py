"""The windows that the booster learns from. Features are computed only there, and never over a whole image."""

import math
from collections.abc import Sequence

import numpy as np

from scenewise.arrays import Floats
from scenewise.boxes import areas, centres, intersections, iou
from scenewise.dataset import Labels
from scenewise.detect.boosted.cascade import CELL, SLACK, Features, Span
from scenewise.detect.boosted.detector import View
from scenewise.detect.boosted.scenes import Scene
from scenewise.detect.boosted.search import PER_OCTAVE, Shape, Tile, tiles
from scenewise.features.filters import REACH, filtered
from scenewise.features.pyramid import Pyramid
from scenewise.lanes import WIDTH

_NEAR, _ON = 0.35, 0.75  # a window whose IoU with an object lies between these is neither it nor background
_SHEET = 64
_GAMMA = 0.5  # the most that a copy's log gamma differs by


def cut_object(pyramid: Pyramid, xyxy: Floats, shape: Shape, copies: int, rng: np.random.Generator) -> Floats:
    """Return an object's window with the filters' margin, shape (copies, height, width).

    All copies but the first are off by as much as the search's grid can be, and lit differently. Every other one is
    mirrored.
    """
    height, width = (CELL * cells + 2 * REACH for cells in shape.cells)
    (x, y), step = centres(xyxy[None])[0].tolist(), float(np.sqrt(areas(xyxy[None])[0] / np.prod(shape.box)))
    errors = rng.uniform(-0.5, 0.5, (copies, 4)) * (np.arange(copies) > 0)[:, None]
    windows = np.empty((copies, height, width), np.float32)
    for i, (across, down, zoom, light) in enumerate(errors.tolist()):
        own = step * 2 ** (zoom / PER_OCTAVE)
        left, top = x + own * (CELL * across - width / 2), y + own * (CELL * down - height / 2)
        grey = pyramid.cut(left, top, own, width, height)[:, :: -1 if i % 2 else 1]
        windows[i] = 255 * (grey / 255) ** math.exp(2 * _GAMMA * light)
    return windows


def planes_of(windows: Floats) -> Floats:
    """Return the filters' responses on windows from `cut_object`, one under the other with their margins."""
    sheet = windows.reshape(-1, windows.shape[2])
    return filtered(np.pad(sheet, ((0, CELL * SLACK), (0, (2 * REACH - sheet.shape[1]) % WIDTH))))


def values_of(features: Features, windows: Floats) -> Floats:
    """Return every feature of windows from `cut_object`, shape (windows, features)."""
    values = []
    for start in range(0, len(windows), _SHEET):
        some = windows[start : start + _SHEET]
        rows = np.arange(len(some)) * (some.shape[1] // CELL)
        values.append(features.at(features.maps(planes_of(some)), rows, np.zeros_like(rows)))
    return np.concatenate(values)


def windows_in(
    scene: Scene, wanted: Sequence[tuple[Shape, Features, View | None]], most: int, rng: np.random.Generator
) -> list[tuple[Floats, Floats]]:
    """Return, for each shape, the features of up to `most` windows with no object of its class, and of some with one.

    Both are those that the view takes for its object. Without the second, a booster that meets look-alikes learns to
    tell searched windows from cut ones. With no view, the first are random windows with no object at all.
    """
    pyramid, unit, labels = scene()
    parts, plain = (
        tiles(pyramid.width, pyramid.height, tuple(shape for shape, _, _ in wanted), unit),
        labels[~labels.ignored],
    )

    def maps_of(tile: Tile) -> Floats:
        return wanted[0][1].maps(tile.planes(pyramid))

    # For each shape in turn, background and objects: rows of rank, tile, row and column.
    picks: list[list[Floats]] = [[np.zeros((0, 4))] for _ in range(2 * len(wanted))]
    for number, tile in enumerate(parts):
        maps = maps_of(tile) if any(wanted[i][2] for i in tile.spans) else np.zeros(0)
        for i, span in tile.spans.items():
            shape, _, view = wanted[i]
            cells, ranks = view.peaks(tile, maps, i) if view else _random_windows(span, most, rng)
            if len(ranks):
                xyxy, rows = (
                    tile.boxes(shape, cells),
                    np.column_stack([ranks, np.full(len(ranks), number), cells.round()]),
                )
                near = overlaps(xyxy, labels, shape.class_id if view else None)
                picks[2 * i].append(rows[near < _NEAR])
                if view and near.max() > _ON:
                    picks[2 * i + 1].append(rows[overlaps(xyxy, plain, shape.class_id) > _ON])

    # Only now is it known which windows are the best. Filtering again costs less than the others' features would.
    best = [rows[np.argsort(-rows[:, 0], kind="stable")[:most], 1:].astype(np.int64) for rows in map(np.vstack, picks)]
    values: list[list[Floats]] = [[np.zeros((0, len(wanted[k // 2][1])), np.float32)] for k in range(len(best))]
    for number in np.unique(np.vstack(best)[:, 0]):
        maps = maps_of(parts[number])
        for k, rows in enumerate(best):
            if len(here := rows[rows[:, 0] == number, 1:]):
                values[k].append(wanted[k // 2][1].at(maps, *here.T.copy()))
    return [(np.concatenate(values[k]), np.concatenate(values[k + 1])) for k in range(0, len(values), 2)]


def _random_windows(span: Span, most: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Return cells, with the best of as many random ranks as the span has windows: so all are equally likely."""
    top, left, rows, columns = span
    count = min(most, rows * columns)
    cells = np.floor(rng.random((count, 2)) * (rows, columns) + (top, left))
    return cells, -np.cumsum(rng.exponential(size=count)) / (rows * columns)


def overlaps(xyxy: Floats, labels: Labels, class_id: int | None) -> Floats:
    """Return each box's largest IoU with an object of a class (or any), or its share that lies in a crowd of them."""
    own = (labels.class_ids == class_id) | (class_id is None)
    in_crowd = intersections(xyxy, labels.xyxy[own & labels.crowd]) / areas(xyxy)[:, None]
    return np.asarray(np.hstack([iou(xyxy, labels.xyxy[own]), in_crowd]).max(axis=1, initial=0))
