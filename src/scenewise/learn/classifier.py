"""From any learner's scores for each label to probabilities that hold on rows it has not seen."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np

from scenewise.arrays import Bools, Floats, Ints
from scenewise.learn.folds import deal
from scenewise.logistic import log_softmax

_FOLDS = 3
_POWER_PRECISION, _OFFSET_PRECISION = 0.02, 0.1
_LEAST_POWER = 0.05  # a few held-out rows can say 0, which would lose the scorer's ranking


class Scorer(Protocol):
    """A frozen dataclass, so that the model file can hold it."""

    def scores(self, x: Floats) -> Floats:
        """Return something like log p(x | label), up to a scale and a constant, shape (..., labels)."""


Learner: TypeAlias = Callable[[Floats, Ints, int], Scorer]
"""Takes rows (n, features), their labels, and how many labels there are. Some labels can have no row."""


@dataclass(frozen=True, eq=False)
class Classifier:
    """The softmax of a scorer's scores times `power`, plus `offsets`, which hold how common each label is."""

    scorer: Scorer
    power: float
    offsets: Floats

    def log_probabilities(self, x: Floats) -> Floats:
        """Return log P(label | x) for one row or many, shape (..., labels)."""
        return np.asarray(log_softmax(self.power * self.scorer.scores(x) + self.offsets, axis=-1))


def fit_classifier(learn: Learner, x: Floats, labels: Ints, count: int, groups: Ints) -> Classifier:
    """Fit to all rows, and temper on cross-validated scores. Each of the `groups` of near-duplicates stays whole.

    Naive Bayes counts every correlated feature as news, so its power comes out far below 1.
    """
    scorer = learn(x, labels, count)
    scores, known = scorer.scores(x), np.zeros((len(x), count), dtype=bool)
    fold_of = folds_by_label(labels, count, groups, _FOLDS)
    for fold in np.unique(fold_of):
        if (rest := fold_of != fold).any():
            scores[~rest] = learn(x[rest], labels[rest], count).scores(x[~rest])
            known[~rest] = np.bincount(labels[rest], minlength=count) > 0
    scores -= scores.mean(axis=1, keepdims=True)
    unit = max(float(np.abs(scores).mean()), 1.0)
    # A row says nothing about the power if its fold held every example of its label.
    fair = known[np.arange(len(x)), labels]
    prior = log_softmax(np.log(np.bincount(labels, minlength=count) + 0.5))
    power, offsets = _temper(scores[fair] / unit, known[fair], labels[fair], prior)
    return Classifier(scorer, power / unit, offsets)


def folds_by_label(labels: Ints, count: int, groups: Ints, folds: int) -> Ints:
    """Return each row's fold, keeping groups whole and spreading every label."""
    return deal(np.unique(groups, return_inverse=True)[1], np.eye(count)[labels], folds, np.random.default_rng(0))


def _temper(scores: Floats, known: Bools, labels: Ints, prior: Floats) -> tuple[float, Floats]:
    """Return the most probable power and offsets, where each row chooses among its `known` labels."""
    from scipy.optimize import minimize  # imported here, since running a model never needs it

    start, truth = np.append(1.0, prior), np.eye(len(prior), dtype=bool)[labels]
    precision = np.append(_POWER_PRECISION, np.full(len(prior), _OFFSET_PRECISION))

    def cost(values: Floats) -> tuple[float, Floats]:
        logs = log_softmax(np.where(known, values[0] * scores + values[1:], -np.inf), axis=1)
        errors, pull = np.exp(logs) - truth, precision * (values - start)
        gradient = np.append((errors * scores).sum(), errors.sum(axis=0)) + pull
        return float(pull @ (values - start) / 2 - logs[truth].sum()), gradient

    bounds = [(_LEAST_POWER, None)] + [(None, None)] * len(prior)
    best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(best[0]), best[1:]
