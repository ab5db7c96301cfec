"""The twins of `detect.deep.detector`, `refining` and `namer`."""

import numpy as np

from scenewise.detect.deep import geometry, namer
from scenewise.detect.deep import refining as twin
from scenewise.detect.deep.detector import WEAKEST, DeepDetector
from scenewise.exporting.boxes import Found, centres, sizes
from scenewise.exporting.resizing import resample, size_of
from scenewise.exporting.search import proposals, search, tidy
from scenewise.exporting.tracing import Value
from scenewise.features.gist import Gist
from scenewise.features.runtime import Network
from scenewise.features.windows import PATCH

CROPS = 32  # that the refiner is given at a time
_MIRRORED = [2, 1, 0, 3]


def deep_candidates(detector: DeepDetector, image: Value) -> tuple[Found, dict[Gist, Value]]:
    found, summary = search(image, detector.backbone.sampling, lambda pixels: _look(detector, pixels))
    return found, {detector.backbone: summary}


def _look(detector: DeepDetector, pixels: Value) -> tuple[Found, Value]:
    """Return a window's refined boxes, in patches, and its summary vector."""
    op, grid = pixels.op, (size_of(pixels) / PATCH).astype(np.float32)
    wide_tokens, summary = op.network(detector.backbone.network.graph, pixels[None])
    (tokens,) = op.network(detector.reducer.graph, wide_tokens.reshape(grid[1], grid[0], -1))
    logits, distances = op.network(detector.head.graph, tokens[None])
    found = proposals(logits, distances, tokens.length(1) * geometry.SUBCELLS, grid, WEAKEST)
    found = found[: found.scores[found.scores > detector.strong].length().at_least(detector.usual_proposals)]
    sources = pixels.astype(np.float32), tokens[:, :, : geometry.CROP_CHANNELS].astype(np.float32)

    def finish(some: Found) -> Found:
        refined = refine(detector.refiner, some, *sources, detector.promising)
        return _name(detector.namer, refined, tokens.astype(np.float32), sources[0]) if detector.namer else refined

    return found.in_blocks(CROPS, finish), summary[0]


def refine(refiner: Network, found: Found, pixels: Value, tokens: Value, promising: float) -> Found:
    op, grid = pixels.op, size_of(tokens).astype(np.float32)

    def look(xyxy: Value) -> tuple[Value, Value, Value]:
        reach = sizes(xyxy) * (geometry.CROP_MARGIN / 2)
        regions = op.concat([centres(xyxy) - reach, centres(xyxy) + reach], 1)
        shifts, doubts, logits = op.network(
            refiner.graph,
            resample(pixels, regions * PATCH, geometry.CROP_PIXELS, geometry.PIXEL_SAMPLES),
            resample(tokens, regions, geometry.CROP_CELLS, geometry.TOKEN_SAMPLES),
        )
        opinion = op("GatherElements", logits, found.class_ids[:, None], axis=1)[:, 0].expit()
        return xyxy + shifts * sizes(xyxy)[:, [0, 1, 0, 1]], opinion, doubts.at_most(0).exp().sum(1)

    moved, first_opinion, first_doubt = look(found.xyxy)
    first, again = tidy(moved, grid), found.scores * first_opinion >= promising
    moved, opinion, doubt = look(first[:, _MIRRORED]) if promising <= 1 else (moved, first_opinion, first_doubt)
    second = op.where(again[:, None], tidy(moved[:, _MIRRORED], grid), first)
    agreement = (first_opinion * op.where(again, opinion, first_opinion)) ** twin.OPINION_WEIGHT
    scores = found.scores * agreement * (-twin.DOUBT_WEIGHT * op.where(again, doubt, first_doubt)).exp()
    blend = op("Sum", *(xyxy * share for xyxy, share in zip((found.xyxy, first, second), twin.BLEND, strict=True)))
    return Found(blend, scores, found.class_ids)


def _name(own: namer.Namer, found: Found, tokens: Value, pixels: Value) -> Found:
    kinds = resample(tokens, found.xyxy, namer.TOKEN_CELLS, namer.SAMPLES)
    colours = resample(pixels, found.xyxy * PATCH, namer.PIXEL_CELLS, namer.SAMPLES)
    op, features = tokens.op, tokens.op.concat([grids.reshape(found.length(), -1) for grids in (kinds, colours)], 1)
    chances = op("Softmax", features @ own.discriminant.weights + own.discriminant.bias, axis=1)
    best, class_ids = (one.reshape(-1) for one in op.several("TopK", [chances, [namer.NAMES]], [np.float32, np.int64]))
    each = found[op.arange(0, best.length()) / namer.NAMES]
    return Found(each.xyxy, each.scores * best, class_ids)[best > namer.LEAST_CHANCE]
