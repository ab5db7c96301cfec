"""Fitting the namer, in closed form."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from scenewise.arrays import Floats, Ints
from scenewise.detect.deep.cache import Example
from scenewise.detect.deep.geometry import spans
from scenewise.detect.deep.namer import Namer, features
from scenewise.learn.discriminant import Discriminant, fit_discriminant

_MOST_ROWS = 40_000
_JITTER = 0.04
_USUAL_SHARPNESS = 0.1
_SHARPNESSES = (0.01, 1.0)


def fit_namers(examples: Sequence[Example], classes: int, folds: Sequence[Ints], seed: int) -> list[Namer]:
    """Return a namer that learned from every image, and then one that is blind to each fold."""
    x, class_ids, images = _rows(examples, classes, np.random.default_rng([seed, 3]))
    held_out = [np.isin(images, fold) for fold in folds]
    blind = [fit_discriminant(x[~held], class_ids[~held], classes) for held in held_out]
    sharpness = _sharpness(blind[0].scores(x[held_out[0]]), class_ids[held_out[0]]) if blind else _USUAL_SHARPNESS
    return [
        Namer(Discriminant(one.weights * np.float32(sharpness), (one.bias * sharpness).astype(np.float32)))
        for one in (fit_discriminant(x, class_ids, classes), *blind)
    ]


def _rows(examples: Sequence[Example], classes: int, rng: np.random.Generator) -> tuple[Floats, Ints, Ints]:
    """Return features, classes and images of the labelled boxes, as many of each class as memory allows."""
    wanted = [example.labels[~example.labels.ignored] for example in examples]
    counts = np.bincount(np.concatenate([labels.class_ids for labels in wanted]), minlength=classes)
    chances = _MOST_ROWS / classes / np.maximum(counts, 1)
    parts = []
    for example, labels in zip(examples, wanted, strict=True):
        some = labels[rng.random(len(labels)) < chances[labels.class_ids]]
        xyxy = some.xyxy + rng.normal(0, _JITTER, some.xyxy.shape) * spans(some.xyxy)
        rows = features(np.asarray(example.tokens), np.asarray(example.pixels), xyxy)
        parts.append((rows, some.class_ids, np.full(len(some), example.image)))
    x, class_ids, images = (np.concatenate(column) for column in zip(*parts, strict=True))
    return x, class_ids, images


def _sharpness(scores: Floats, class_ids: Ints) -> float:
    """Return the factor that makes held-out scores honest: real features are far from Gaussian."""
    if not len(scores):
        return _USUAL_SHARPNESS

    def surprise(factor: float) -> float:
        # The floor keeps a class that the blind namer never saw from deciding for all.
        return -float(log_softmax(scores * factor, axis=1)[np.arange(len(scores)), class_ids].clip(min=-12).mean())

    return float(minimize_scalar(surprise, bounds=_SHARPNESSES, options={"xatol": 0.005}).x)
