"""The gist cascade: which classes, rows and sizes the detector need not search.

Every class, height and size has a worth, which is about the log of the objects to be expected there for each unit of
work. Whatever is worth less than a threshold is skipped, so the few objects that may be lost buy the most time.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.context.base import LocationPrior, PresenceModel, Scenes, placement
from scenewise.context.presence import fit_presence
from scenewise.context.priming import fit_priming
from scenewise.context.scene import fit_scene
from scenewise.dataset import Sample
from scenewise.detections import Detections
from scenewise.focus import Focus
from scenewise.learn.folds import deal

LOSS = 0.01
"""The share of the true detections that a cascade may lose."""
LEAST_SPEEDUP = 1.2

_RISK = 0.1  # that the labels understate the loss
_CLASS_LOSS = 0.05  # or a rare class, whose every box is a small share of all, might never be searched
_CONFIDENT = 0.5
_FOLDS, _MOST_COUNTED = 5, 60
_WORK_PER_CLASS = 0.025  # milliseconds, to make a focus

_STEPS = 32
_EDGES = np.linspace(0, 1, _STEPS + 1)
_SCALES = (np.arange(_STEPS) - _STEPS + 2) * math.log(2) / 4
_BORDERS = (_SCALES[1:] + _SCALES[:-1]) / 2
_PLACES = np.column_stack([(_EDGES[1:] + _EDGES[:-1]) / 2, _SCALES])
_TOPS, _BOTTOMS = np.r_[-np.inf, _EDGES[1:-1]], np.r_[_EDGES[1:-1], np.inf]
# In theory these are 1 and 2. But presence is too cautious at its low end, and small sizes share their filtering.
_PRESENCE_EXPONENT, _COST_EXPONENT = 2, 1

Work: TypeAlias = Callable[[int, int, Focus | None], float]
"""Takes an image's width and height and a focus, and returns the detector's counted milliseconds."""


@dataclass(frozen=True, eq=False)
class Cascade:
    """A class is searched where it is worth its entry in `thresholds`. `speedup` is the counted one, gist included."""

    presence: tuple[PresenceModel, ...]
    prior: LocationPrior
    thresholds: Floats
    speedup: float

    def focus(self, gist: Floats, width: int, height: int) -> Focus:
        """Return where to look in an image with this gist and size."""
        return _focus(_worth(self.presence, self.prior, gist), self.thresholds, width, height)


def fit_cascade(
    scenes: Scenes,
    candidates: Mapping[int, Detections],
    work: Work,
    *,
    gist_work: float,
    gist_is_shared: bool = False,
    seed: int = 0,
) -> Cascade | None:
    """Return a cascade, or None where it would not pay or too few objects can vouch for it.

    `candidates` are those of a detector that had not seen the image, by position. `gist_work` is the gist's cost in
    the units of `work`; if it `gist_is_shared` with the experts, it is paid with no cascade too.

    A few hundred held-out true detections cannot pin down a loss of 1%, so the threshold comes from all the labelled
    boxes, each judged by models that had not seen it. The held-out detections can only lower it.
    """
    samples, classes = scenes.dataset.samples, len(scenes.dataset.classes)
    labels = [sample.labels[~sample.labels.ignored] for sample in samples]
    # The boxes of one class in one scene tend to be lost together, so they count as one trial.
    trials = len({(group, k) for group, own in zip(scenes.groups, labels, strict=True) for k in own.class_ids})
    from scipy.special import bdtr  # imported here, since running a model never needs it

    share = np.count_nonzero(bdtr(np.arange(trials), trials, LOSS) <= _RISK) / max(trials, 1)
    if not share or len(np.unique(scenes.groups)) < _FOLDS:
        return None

    worths = _cross_fitted(scenes, seed)
    of_labels = np.concatenate(
        [
            _at(worth, sample, own.xyxy, own.class_ids)
            for worth, sample, own in zip(worths, samples, labels, strict=True)
        ]
    )
    common = min(_sparing(of_labels, share), _held_out_limit(worths, samples, candidates))
    class_ids = np.concatenate([own.class_ids for own in labels])
    thresholds = np.minimum(common, [_sparing(of_labels[class_ids == k], _CLASS_LOSS) for k in range(classes)])

    before = after = 0.0
    for i in range(0, len(samples), math.ceil(len(samples) / _MOST_COUNTED)):
        size = samples[i].width, samples[i].height
        before += work(*size, None) + gist_work * gist_is_shared
        after += work(*size, _focus(worths[i], thresholds, *size)) + gist_work + _WORK_PER_CLASS * classes
    if before < LEAST_SPEEDUP * after:
        return None
    return Cascade(*_fit_models(scenes), thresholds, float(before / after))


def _fit_models(scenes: Scenes) -> tuple[tuple[PresenceModel, ...], LocationPrior]:
    """A regression and the scene graph go wrong on different images, so their mean rules out more than either."""
    return (fit_presence(scenes), fit_scene(scenes)), fit_priming(scenes)


def _worth(presence: Sequence[PresenceModel], prior: LocationPrior, gist: Floats) -> Floats:
    """Return the two terms of each class's worth, by height and by size, shape (2, classes, steps)."""
    expected = _PRESENCE_EXPONENT * np.mean([model.log_probabilities(gist) for model in presence], axis=0)
    by_height, by_size = np.transpose([prior.log_densities(gist, k, _PLACES) for k in range(len(expected))], (2, 0, 1))
    own = expected[:, None] + by_size + _COST_EXPONENT * _SCALES
    by_size = own.copy()  # the window that finds an object is often a size larger or smaller
    by_size[:, 1:] = np.maximum(own[:, 1:], own[:, :-1])
    by_size[:, :-1] = np.maximum(by_size[:, :-1], own[:, 1:])
    return np.array([by_height, by_size])


def _focus(worth: Floats, thresholds: Floats, width: int, height: int) -> Focus:
    kept = worth[0][:, None, :] + worth[1][:, :, None] >= thresholds[:, None, None]
    rows = np.stack([_TOPS[kept.argmax(axis=2)], _BOTTOMS[::-1][kept[..., ::-1].argmax(axis=2)]], axis=2)
    rows[~kept.any(axis=2)] = np.inf, -np.inf
    return Focus(np.exp(_BORDERS) * math.sqrt(width * height), rows * height)


def _at(worth: Floats, sample: Sample, xyxy: Floats, class_ids: Ints) -> Floats:
    """Return the worth of the places where these boxes are."""
    heights, scales = placement(xyxy, sample.width, sample.height).T
    return np.asarray(
        worth[0, class_ids, _EDGES[1:-1].searchsorted(heights)] + worth[1, class_ids, _BORDERS.searchsorted(scales)]
    )


def _cross_fitted(scenes: Scenes, seed: int) -> Floats:
    """Return each image's `_worth`, by models that were fitted without it and its near-duplicates."""
    dataset = scenes.dataset
    fold_of = deal(scenes.groups, dataset.presence(), _FOLDS, np.random.default_rng(seed))
    worths = np.empty((len(dataset), 2, len(dataset.classes), _STEPS))
    for fold in np.unique(fold_of):
        models = _fit_models(scenes.without(np.flatnonzero(fold_of == fold)))
        worths[fold_of == fold] = [_worth(*models, gist) for gist in scenes.gists[fold_of == fold]]
    return worths


def _sparing(worths: Floats, share: float) -> float:
    """Return the highest threshold that a new value is under with at most this chance: a conformal bound."""
    rank = math.floor(share * (len(worths) + 1))
    return float(np.sort(worths)[rank - 1]) if rank else -math.inf


def _held_out_limit(worths: Floats, samples: Sequence[Sample], candidates: Mapping[int, Detections]) -> float:
    """Return the highest threshold that loses no more than `LOSS` of the true detections, nor of the confident ones.

    It matters where the objects that the detector finds best are the ones that the gist expects least.
    """
    if not candidates:
        return math.inf
    from scenewise.metrics.matching import AT_50, match  # imported here, since running a model never needs it

    matches = match([samples[i].labels for i in candidates], list(candidates.values()))
    found = np.concatenate([_at(worths[i], samples[i], own.xyxy, own.class_ids) for i, own in candidates.items()])
    true = matches.hit[:, AT_50] & ~matches.ignored[:, AT_50]
    ranked = (np.sort(found[among]) for among in (true, true & (matches.scores >= _CONFIDENT)))
    return float(min((values[int(LOSS * len(values))] for values in ranked if len(values)), default=math.inf))
