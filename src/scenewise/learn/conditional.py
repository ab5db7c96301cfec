"""Conditional densities that are safe on few rows of many dimensions, whichever learner is inside.

The input is cut to its principal components. Cross-validation chooses how far to regularise, how much wider than
fitted the density must be, and how far to trust it over the density that ignores the input.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.learn.folds import deal
from scenewise.learn.mixture import Density, Learner, Mixture, Rows, log_total
from scenewise.learn.regressions import unconditional
from scenewise.logistic import softmax

_DIMENSIONS = 40
_FOLDS = 4
_FEWEST_INPUTS = 8
_PATIENCE = 6
_WIDENINGS = np.array([1, 1.1, 1.25, 1.5, 2])
_TRUSTS = (np.arange(200) + 0.5) / 200
_OUTLIER_SPREAD = 4.0

_T = TypeVar("_T")


@dataclass(frozen=True, eq=False)
class Blend:
    """p(y | x) on standardised values: `trust` of it from a `model` with spreads times `widening`, the rest `fixed`."""

    fixed: Mixture
    model: Density | None = None
    widening: float = 1.0
    trust: float = 0.0

    def mixture(self, x: Floats) -> Mixture:
        if self.model is None:
            return self.fixed
        return _mixed(self.model.mixture(x).widened(self.widening), self.fixed, self.trust)

    def explain(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Return log p(y | x), and the share of it that is due to each of the model's components, (components, n)."""
        joint = self.mixture(x).log_joint(y)
        total = log_total(joint)
        return total[0], np.exp(joint[: -len(self.fixed.means)] - total)


@dataclass(frozen=True, eq=False)
class Conditional:
    """An independent density for each output: `blends[i]` of (y[i] - `offsets[i]`) / `scales[i]`, given `reduce(x)`."""

    centre: Floats
    axes: Floats
    offsets: Floats
    scales: Floats
    blends: tuple[Blend, ...]

    def reduce(self, x: Floats) -> Floats:
        """Return the principal components of x, (dimensions,) or (n, dimensions), with a row for each."""
        return np.asarray((np.atleast_2d(x) - self.centre) @ self.axes, dtype=np.float64)

    def standardise(self, y: Floats) -> Floats:
        return (y - self.offsets) / self.scales

    def means(self, x: Floats) -> Floats:
        """Return the expected y, shape (n, outputs), for each row of x."""
        reduced = self.reduce(x)
        mixtures = [blend.mixture(reduced) for blend in self.blends]
        means = [np.broadcast_to((np.exp(own.log_weights) * own.means).sum(axis=0), len(reduced)) for own in mixtures]
        return np.asarray(np.column_stack(means) * self.scales + self.offsets)

    def log_densities(self, x: Floats, y: Floats) -> Floats:
        """Return log p(y | x) for each output of y (n, outputs), given one x or one for each row."""
        reduced = self.reduce(x)
        logs = [
            blend.mixture(reduced).log_density(z) for blend, z in zip(self.blends, self.standardise(y).T, strict=True)
        ]
        return np.asarray(np.column_stack(logs) - np.log(self.scales))


def fit_conditional(
    learner: Learner | None, x: Floats, y: Floats, owners: Ints, groups: Ints, least_scales: Floats | float = 1e-3
) -> Conditional:
    """Fit values y (n, outputs), n >= 1, each to the row of x (inputs, dimensions) that `owners` (n,) names.

    An input counts once however many values it owns, and inputs of one of the `groups` (inputs,) are never on both
    sides of a split. With no `learner`, or too few inputs to validate one, the density ignores x. Outputs that spread
    less than `least_scales` are not magnified further.
    """
    used, owners = np.unique(owners, return_inverse=True)
    x, groups = x[used].astype(np.float64), np.unique(groups[used], return_inverse=True)[1]
    enough = len(x) >= _FEWEST_INPUTS and groups.max() + 1 >= _FOLDS
    folds = deal(groups, np.zeros((len(x), 0)), _FOLDS, np.random.default_rng(0)) if enough else None
    centre = x.mean(axis=0)
    axes = _principal_axes(x - centre) if learner and enough else np.zeros((x.shape[1], 0))
    weights = Rows(x, y[:, 0], owners).weights
    offsets = np.average(y, axis=0, weights=weights)
    scales = np.maximum(np.sqrt(np.average((y - offsets) ** 2, axis=0, weights=weights)), least_scales)
    reduced = (x - centre) @ axes
    blends = [
        _blend(learner if axes.size else None, Rows(reduced, z, owners), folds) for z in ((y - offsets) / scales).T
    ]
    return Conditional(centre.astype(np.float32), axes.astype(np.float32), offsets, scales, tuple(blends))


def best_of(scored: Iterable[tuple[float, _T]]) -> _T:
    """Return the item with the best score, the first of equals, and read no further once six in a row are no better."""
    best: tuple[float, int, _T] | None = None
    for index, (score, item) in enumerate(scored):
        if best is None or score > best[0]:
            best = score, index, item
        elif index - best[1] >= _PATIENCE:
            break
    assert best is not None
    return best[2]


def _principal_axes(centred: Floats) -> Floats:
    """Return axes (dimensions, kept) along which the mean variance is 1. Whitening each would only raise the noise."""
    wide = centred.shape[1] > len(centred)
    powers, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    kept = np.flatnonzero(powers > max(1e-9 * powers[-1], 1e-18))[::-1][:_DIMENSIONS]
    axes = centred.T @ vectors[:, kept] / np.sqrt(powers[kept]) if wide else vectors[:, kept]
    return np.asarray(axes * np.sqrt(len(centred) * len(kept) / max(powers[kept].sum(), 1e-18)))


def _blend(learner: Learner | None, rows: Rows, folds: Ints | None) -> Blend:
    def with_outliers(plain: Mixture) -> Mixture:
        broad = Mixture(np.zeros((1, 1)), np.zeros((1, 1)), np.full((1, 1), _OUTLIER_SPREAD))
        return _mixed(broad, plain, 1 / (len(rows.x) + 1))

    nothing = np.zeros((1, 0))
    if folds is None:
        return Blend(with_outliers(next(unconditional(rows)).mixture(nothing)))
    blind = Rows(rows.x[:, :0], rows.y, rows.owners)
    plain, widening, fixed_logs = _validated(unconditional, blind, folds)
    fixed = with_outliers(plain.mixture(nothing).widened(widening))
    if learner is None:
        return Blend(fixed)
    model, widening, logs = _validated(learner, rows, folds)
    # The posterior mean, and not the likeliest: a few lucky rows must not switch the fixed density off.
    likelihoods = np.logaddexp(np.log(_TRUSTS)[:, None] + logs, np.log1p(-_TRUSTS)[:, None] + fixed_logs) @ rows.weights
    return Blend(fixed, model, widening, float(softmax(likelihoods) @ _TRUSTS))


def _validated(learner: Learner, rows: Rows, folds: Ints) -> tuple[Density, float, Floats]:
    """Return the fit to all rows whose settings do best on held-out ones, its widening, and those log densities."""
    held = [folds[rows.owners] == fold for fold in np.unique(folds)]
    paths = [learner(rows.of(folds != fold)) for fold in np.unique(folds)]
    x, weights = rows.x[rows.owners], rows.weights

    def trials() -> Iterator[tuple[float, tuple[int, float, Floats]]]:
        for index, models in enumerate(zip(*paths, strict=False)):
            logs = np.empty((len(_WIDENINGS), len(x)))
            for own, model in zip(held, models, strict=True):
                logs[:, own] = model.mixture(x[own]).widened(_WIDENINGS[:, None, None]).log_density(rows.y[own])
            best = (logs @ weights).argmax()
            yield float(logs[best] @ weights), (index, float(_WIDENINGS[best]), logs[best])

    chosen, widening, logs = best_of(trials())
    return next(model for index, model in enumerate(learner(rows)) if index == chosen), widening, logs


def _mixed(first: Mixture, second: Mixture, share: float) -> Mixture:
    """Return the components of both, with `share` of the weight on the first's. The second serves every row."""

    def both(own: Floats, other: Floats) -> Floats:
        return np.vstack([own, np.broadcast_to(other, (len(other), own.shape[1]))])

    log_weights = both(first.log_weights + np.log(share), second.log_weights + np.log1p(-share))
    return Mixture(log_weights, both(first.means, second.means), both(first.spreads, second.spreads))
