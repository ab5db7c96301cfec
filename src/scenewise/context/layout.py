"""Where other objects lie, and how large they are, relative to this one."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.boxes import areas, centres, paired_intersections, sizes
from scenewise.context.base import Observation, Scenes

# The bins' edges are part of the model format. Offsets are in this box's widths and heights.
_ACROSS = np.array([-1.5, -0.4, 0.4, 1.5])
_DOWN = np.array([-2, -0.8, -0.25, 0.25, 0.8, 2])
_LOG_SIZES = np.log([1 / 6, 1 / 3, 1 / 1.8, 1 / 1.2, 1.2, 1.8, 3, 6])
_TOUCHING, _WITHIN = 0.02, 0.7
_APART, _OVERLAPS, _INSIDE, _AROUND, _SAME_SPOT = range(5)
_STARTS = np.cumsum([0, (len(_ACROSS) + 1) * (len(_DOWN) + 1), _SAME_SPOT + 1, len(_LOG_SIZES) + 1])

_WITNESSES, _CONFIDENT = 32, 0.1  # only the best boxes give evidence, which keeps the cost linear in a crowded image
_PARTNERS, _CHANCE_DRAWS = 12, 8
_CHUNK = 50_000
_FEWEST_IMAGES = 3
_SMOOTHING, _HALF_TRUSTED = 1.0, 5.0


@dataclass(frozen=True, eq=False)
class Layout:
    """The log of how much more often than chance each relation holds, as `ratios` (pairs, bins).

    Only the `pairs` of classes that were seen together are kept, as sorted values of this * classes + other.
    """

    pairs: Ints
    ratios: Floats

    def evidence(self, seen: Observation) -> Floats:
        """Return three cues from the other confident boxes: their offset, their overlap and their relative size."""
        found = seen.candidates
        best = np.argsort(-found.scores, kind="stable")[:_WITNESSES]
        best = best[found.scores[best] >= _CONFIDENT]
        keys = found.class_ids[:, None] * len(found.classes) + found.class_ids[best]
        this, witness = np.nonzero(np.isin(keys, self.pairs) & (np.arange(len(found))[:, None] != best))
        other, rows = best[witness], np.searchsorted(self.pairs, keys[this, witness])
        bins = _relations(found.xyxy[this], found.xyxy[other])
        # A weaker box on the same spot is a second guess at this object, and not another one.
        echo = (bins[:, 1] == _STARTS[1] + _SAME_SPOT) & (found.scores[other] < found.scores[this])
        voices = np.minimum(found.scores[other], 1) * ~echo
        # Many witnesses mostly repeat each other, so together they count as one that is sure.
        voices /= np.maximum(np.bincount(this, voices, len(found)), 1)[this]
        cues = np.zeros((len(found), 3))
        np.add.at(cues, this, voices[:, None] * self.ratios[rows[:, None], bins])
        return cues


def fit_layout(scenes: Scenes) -> Layout:
    """Count the relations between true boxes, against those between boxes of the same classes from different images.

    A group of near-duplicates counts once for each pair of classes, however many boxes it has.
    """
    samples, classes, rng = scenes.dataset.samples, len(scenes.dataset.classes), np.random.default_rng(0)
    labels = [sample.labels[~sample.labels.crowd] for sample in samples]
    images = np.repeat(np.arange(len(samples)), [len(own) for own in labels])
    # No relation changes when an image is stretched, so boxes from different images can meet in a unit square.
    frames = np.maximum([[sample.width, sample.height] * 2 for sample in samples], 1)
    xyxy = np.concatenate([own.xyxy for own in labels]) / frames[images]
    class_ids = np.concatenate([own.class_ids for own in labels])
    this, other = _companions(images, rng)

    keys, groups = class_ids[this] * classes + class_ids[other], scenes.groups[images[this]]
    sightings, sighting, repeats = np.unique([keys, groups], axis=1, return_inverse=True, return_counts=True)
    pairs, support = np.unique(sightings[0], return_counts=True)
    pairs, support = pairs[support >= _FEWEST_IMAGES], support[support >= _FEWEST_IMAGES, None]
    kept = np.isin(keys, pairs)
    this, other, weights = this[kept], other[kept], 1 / repeats[sighting.ravel()[kept]]
    rows = np.searchsorted(pairs, keys[kept])

    def counts(first: Ints, second: Ints, weights: Floats) -> Floats:
        totals = np.zeros((len(pairs), _STARTS[-1]))
        for part in (slice(start, start + _CHUNK) for start in range(0, len(rows), _CHUNK)):
            np.add.at(
                totals, (rows[part, None], _relations(xyxy[first[part]], xyxy[second[part]])), weights[part, None]
            )
        return totals

    observed = counts(this, other, weights)
    by_chance = np.zeros_like(observed)
    for _ in range(_CHANCE_DRAWS):
        first, second = _lookalikes(this, class_ids, rng), _lookalikes(other, class_ids, rng)
        by_chance += counts(first, second, weights * (images[first] != images[second]))
    by_chance *= support / np.maximum(by_chance[:, : _STARTS[1]].sum(axis=1, keepdims=True), 1e-9)
    ratios = np.log((observed + _SMOOTHING) / (by_chance + _SMOOTHING)) * support / (support + _HALF_TRUSTED)
    return Layout(pairs, ratios.astype(np.float32))


def _companions(images: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Return ordered pairs of boxes that share an image: all of them, or in a crowd a few at random for each box."""
    order = np.lexsort((rng.random(len(images)), images))
    starts, crowds = np.searchsorted(images, images), np.bincount(images)[images]
    place, step = np.nonzero(np.arange(1, _PARTNERS + 1) < crowds[:, None])
    this, other = order[place], order[starts[place] + (place - starts[place] + step + 1) % crowds[place]]
    return this, other


def _lookalikes(boxes: Ints, class_ids: Ints, rng: np.random.Generator) -> Ints:
    """Return for each box a random one of its class, from any image."""
    counts, own = np.bincount(class_ids), class_ids[boxes]
    return np.argsort(class_ids, kind="stable")[(np.cumsum(counts) - counts)[own] + rng.integers(counts[own])]


def _relations(this: Floats, other: Floats) -> Ints:
    """Return the bins of offset, overlap and relative size for each pair of boxes, shape (n, 3)."""
    across, down = ((centres(other) - centres(this)) / (sizes(this) + 1e-12)).T
    own, theirs = areas(this) + 1e-12, areas(other) + 1e-12
    shared = paired_intersections(this, other)
    inside, around = shared > _WITHIN * theirs, shared > _WITHIN * own
    overlap = np.select(
        [inside & around, around, inside, shared > _TOUCHING * np.minimum(own, theirs)],
        [_SAME_SPOT, _AROUND, _INSIDE, _OVERLAPS],
        _APART,
    )
    offset = np.digitize(down, _DOWN) * (len(_ACROSS) + 1) + np.digitize(across, _ACROSS)
    return np.asarray(
        np.column_stack([offset, overlap, np.digitize(np.log(theirs / own) / 2, _LOG_SIZES)]) + _STARTS[:3]
    )
