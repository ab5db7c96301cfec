"""The twins of `detect.tiling` and `detect.deep.proposals`."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from scenewise.detect.deep.geometry import SUBCELLS
from scenewise.detect.deep.proposals import PROPOSAL_OVERLAP, THINNEST
from scenewise.detect.tiling import FINAL_OVERLAP, TOUCHING
from scenewise.exporting.boxes import Found, clipped, merge, sizes, soften, unflattened
from scenewise.exporting.resizing import size_of
from scenewise.exporting.tracing import Value
from scenewise.exporting.windows import Window, all_windows, whole_window
from scenewise.features.windows import LEAST_SIDE, Sampling


def search(image: Value, sampling: Sampling, look: Callable[[Value], tuple[Found, Value]]) -> tuple[Found, Value]:
    """Return the image's boxes and its gist. `look` gives both for a window's pixels, with the boxes in patches."""
    op, size = image.op, size_of(image)
    if sampling.tiled:
        windows, finest = all_windows(sampling, size)

        def step(n: Value) -> list[Value]:
            window = Window(windows.corner[n], windows.extent[n], windows.grid[n])
            found, summary = look(window.cut(image))
            large = finest[n] | (sizes(found.xyxy) >= LEAST_SIDE).any(1)
            found = found[large & ~_cut_off(found.xyxy, window, size)]
            return [summary, *replace(found, xyxy=window.to_image(found.xyxy))]

        summaries, *columns = op.loop(finest.length(), step)
        found, summary = unflattened(*columns), summaries.reshape(finest.length(), -1)[0]
    else:
        window = whole_window(sampling, size)
        found, summary = look(window.cut(image))
        found = replace(found, xyxy=window.to_image(found.xyxy))
    return soften(clipped(found, size), FINAL_OVERLAP), summary


def proposals(logits: Value, distances: Value, columns: Value, corner: Value, weakest: float) -> Found:
    op = logits.op
    pairs = op("NonZero", logits > weakest, dtype=np.int64)
    cells = pairs[0]
    points = (op.stack([op("Mod", cells, columns), cells / columns] * 2).astype(np.float32) + 0.5) / SUBCELLS
    scores = op("GatherND", logits, pairs.transpose(1, 0)).expit()
    return merge(Found(tidy(points + distances[cells] * [-1, -1, 1, 1], corner), scores, pairs[1]), PROPOSAL_OVERLAP)


def tidy(xyxy: Value, corner: Value) -> Value:
    near = xyxy[:, :2].clip(0, corner - THINNEST)
    return xyxy.op.concat([near, xyxy[:, 2:].clip(near + THINNEST, corner)], 1)


def _cut_off(xyxy: Value, window: Window, size: Value) -> Value:
    op, outwards = xyxy.op, [-1, -1, 1, 1]
    sides = op.concat([window.grid * 0, window.grid])
    inner = (op.concat([window.to_grid(size * 0), window.to_grid(size)]) - sides) * outwards > TOUCHING
    return (((sides.astype(np.float32) - xyxy) * outwards < TOUCHING) & inner).any(1)
