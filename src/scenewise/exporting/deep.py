"""The twin of `detect.deep.detector`."""

from dataclasses import replace

import numpy as np

from scenewise.detect.deep import detector as twin
from scenewise.detect.deep import geometry
from scenewise.detect.deep.detector import DeepDetector
from scenewise.exporting.boxes import Found, centres, clipped, merge, sizes, soften, unflattened
from scenewise.exporting.resizing import resample, size_of
from scenewise.exporting.tracing import Value
from scenewise.exporting.windows import Window, all_windows, whole_window
from scenewise.features.gist import Gist
from scenewise.features.windows import LEAST_SIDE, PATCH

_CROPS = 32  # that the refiner is given at a time
_MIRRORED = [2, 1, 0, 3]


def deep_candidates(detector: DeepDetector, image: Value) -> tuple[Found, dict[Gist, Value]]:
    op, size, sampling = image.op, size_of(image), detector.backbone.sampling
    if sampling.tiled:
        windows, finest = all_windows(sampling, size)

        def search(n: Value) -> list[Value]:
            window = Window(windows.corner[n], windows.extent[n], windows.grid[n])
            found, summary = _look(detector, window.cut(image))
            large = finest[n] | (sizes(found.xyxy) >= LEAST_SIDE).any(1)
            found = found[large & ~_cut_off(found.xyxy, window, size)]
            return [summary, *replace(found, xyxy=window.to_image(found.xyxy))]

        summaries, *columns = op.loop(finest.length(), search)
        found, summary = unflattened(*columns), summaries.reshape(finest.length(), -1)[0]
    else:
        window = whole_window(sampling, size)
        found, summary = _look(detector, window.cut(image))
        found = replace(found, xyxy=window.to_image(found.xyxy))
    return soften(clipped(found, size), twin.FINAL_OVERLAP), {detector.backbone: summary}


def cell_boxes(logits: Value, distances: Value, columns: Value, weakest: float) -> Found:
    """Return a box, in cells, for each class and cell that scores over `weakest`. Cells run row by row.

    `logits` has shape (cells, classes), and `distances` (cells, 4) reach from a cell's centre to the sides.
    """
    op = logits.op
    pairs = op("NonZero", logits > np.log(weakest / (1 - weakest)), dtype=np.int64)
    cells = pairs[0]
    points = op.stack([op("Mod", cells, columns), cells / columns] * 2).astype(np.float32) + 0.5
    scores = op("GatherND", logits, pairs.transpose(1, 0)).expit()
    return Found(points + distances[cells] * [-1, -1, 1, 1], scores, pairs[1])


def _look(detector: DeepDetector, pixels: Value) -> tuple[Found, Value]:
    """Return a window's refined boxes, in patches, and its summary vector."""
    op, grid = pixels.op, (size_of(pixels) / PATCH).astype(np.float32)
    wide_tokens, summary, *_ = op.network(detector.backbone.network.graph, pixels[None])
    (tokens,) = op.network(detector.reducer.graph, wide_tokens.reshape(grid[1], grid[0], -1))
    sources = pixels.astype(np.float32), tokens[:, :, : geometry.CROP_CHANNELS].astype(np.float32)
    found = _propose(detector, tokens, grid).in_blocks(_CROPS, lambda some: _refine(detector, some, *sources, grid))
    return found, summary[0]


def _propose(detector: DeepDetector, tokens: Value, grid: Value) -> Found:
    logits, distances, *_ = tokens.op.network(detector.head.graph, tokens[None])
    found = cell_boxes(logits, distances * geometry.SUBCELLS, tokens.length(1) * geometry.SUBCELLS, twin.WEAKEST)
    found = merge(replace(found, xyxy=_tidy(found.xyxy / geometry.SUBCELLS, grid)), twin.PROPOSAL_OVERLAP)
    return found[: found.scores[found.scores > twin.STRONG].length().at_least(twin.USUAL_PROPOSALS)]


def _refine(detector: DeepDetector, found: Found, pixels: Value, tokens: Value, grid: Value) -> Found:
    op = pixels.op

    def look(xyxy: Value) -> tuple[Value, Value, Value]:
        reach = sizes(xyxy) * (geometry.CROP_MARGIN / 2)
        regions = op.concat([centres(xyxy) - reach, centres(xyxy) + reach], 1)
        shifts, doubts, logits, *_ = op.network(
            detector.refiner.graph,
            resample(pixels, regions * PATCH, geometry.CROP_PIXELS, geometry.PIXEL_SAMPLES),
            resample(tokens, regions, geometry.CROP_CELLS, geometry.TOKEN_SAMPLES),
        )
        opinion = op("GatherElements", logits, found.class_ids[:, None], axis=1)[:, 0].expit()
        return xyxy + shifts * sizes(xyxy)[:, [0, 1, 0, 1]], doubts, opinion

    moved, _, first_opinion = look(found.xyxy)
    first = _tidy(moved, grid)
    moved, doubts, opinion = look(first[:, _MIRRORED])
    second = _tidy(moved[:, _MIRRORED], grid)
    agreement = (first_opinion * opinion) ** twin.OPINION_WEIGHT
    scores = found.scores * agreement * (-twin.DOUBT_WEIGHT * doubts.at_most(0).exp().sum(1)).exp()
    blend = op("Sum", *(xyxy * share for xyxy, share in zip((found.xyxy, first, second), twin.BLEND, strict=True)))
    return Found(blend, scores, found.class_ids)


def _tidy(xyxy: Value, grid: Value) -> Value:
    near = xyxy[:, :2].clip(0, grid - twin.THINNEST)
    return xyxy.op.concat([near, xyxy[:, 2:].clip(near + twin.THINNEST, grid)], 1)


def _cut_off(xyxy: Value, window: Window, size: Value) -> Value:
    op, outwards = xyxy.op, [-1, -1, 1, 1]
    sides = op.concat([window.grid * 0, window.grid])
    inner = (op.concat([window.to_grid(size * 0), window.to_grid(size)]) - sides) * outwards > twin.TOUCHING
    return (((sides.astype(np.float32) - xyxy) * outwards < twin.TOUCHING) & inner).any(1)
