"""A mixture of diagonal Gaussians for each label. With one component each, that is naive Bayes."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.logistic import softmax

_PRIOR_ROWS = 10.0  # how many rows the common variance is worth to a component
_LEAST_VARIANCE = 1e-3  # as a share of the feature's whole variance
_ROWS_PER_COMPONENT = 10
_STEPS, _SETTLED = 20, 0.005


@dataclass(frozen=True, eq=False)
class Gaussians:
    """Weighted components, with `means` and `variances` of shape (components, features)."""

    log_weights: Floats
    means: Floats
    variances: Floats

    def log_densities(self, x: Floats, squares: Floats | None = None) -> Floats:
        """Return log p(x | component), shape (..., components). `squares` saves computing x ** 2 again."""
        x, precisions = np.asarray(x, dtype=np.float64), 1 / self.variances
        constants = (self.means**2 * precisions + np.log(2 * np.pi * self.variances)).sum(axis=1)
        squares = x**2 if squares is None else squares
        return np.asarray(x @ (self.means * precisions).T - (squares @ precisions.T + constants) / 2)


@dataclass(frozen=True, eq=False)
class Mixtures:
    """The `components` of all labels in a row, and where each label's own begin."""

    components: Gaussians
    starts: Ints

    def scores(self, x: Floats) -> Floats:
        """Return log p(x | label), shape (..., labels)."""
        joint = self.components.log_weights + self.components.log_densities(x)
        return np.asarray(np.logaddexp.reduceat(joint, self.starts, axis=-1))


def fit_mixtures(x: Floats, labels: Ints, count: int, components: int = 1) -> Mixtures:
    """Fit at most so many `components` to each of `count` labels, by EM. A label with no row gets all rows' mean.

    Variances lean on the one within labels, so a label with a single row still has a proper density.
    """
    x = np.asarray(x, dtype=np.float64)
    squares, shares, rng = x**2, np.eye(count)[labels], np.random.default_rng(0)
    common = common_variance(x, squares, shares)
    single = weighted_gaussians(x, squares, shares, common)
    parts = []
    for label, own in enumerate(shares.T > 0):
        if (size := min(components, int(own.sum()) // _ROWS_PER_COMPONENT)) > 1:
            parts.append(_fit_mixture(x[own], squares[own], size, common, rng))
        else:
            parts.append(Gaussians(np.zeros(1), single.means[[label]], single.variances[[label]]))
    joined = (np.concatenate([getattr(part, name) for part in parts]) for name in ("log_weights", "means", "variances"))
    return Mixtures(Gaussians(*joined), np.cumsum([0, *(len(part.means) for part in parts[:-1])]))


def common_variance(x: Floats, squares: Floats, shares: Floats) -> Floats:
    """Return each feature's variance within the components that `shares` (n, components) give the rows to."""
    mean, mean_square = x.mean(axis=0), squares.mean(axis=0)
    whole = mean_square - mean**2
    within = mean_square - ((shares.T @ x) ** 2 / (shares.sum(axis=0)[:, None] + 1e-12)).sum(axis=0) / len(x)
    # The whole variance counts as one more row, as nothing else gives a scale where each component has a single row.
    blended = (len(x) * within + whole) / (max(len(x) - shares.shape[1], 0) + 1)
    return np.asarray(
        np.where(whole > 1e-12 * mean_square, np.maximum(blended, _LEAST_VARIANCE * whole), 1 + mean_square)
    )


def weighted_gaussians(x: Floats, squares: Floats, shares: Floats, common: Floats) -> Gaussians:
    """Return EM's update for rows with these `shares` (n, components). The variances lean on `common`."""
    totals = shares.sum(axis=0)[:, None]
    sums = shares.T @ x
    means = sums / totals if totals.min() > 1e-6 else (sums + 1e-9 * x.mean(axis=0)) / (totals + 1e-9)
    scatter = np.maximum(shares.T @ squares - sums * means, 0)
    weights = (totals[:, 0] + 0.5) / (len(x) + 0.5 * len(totals))
    return Gaussians(np.log(weights), means, (scatter + _PRIOR_ROWS * common) / (totals + _PRIOR_ROWS))


def first_shares(x: Floats, components: int, rng: np.random.Generator) -> Floats:
    """Give each row to the nearest of well-spread seeds (greedy k-means++), shape (n, components)."""
    lengths = np.einsum("ij,ij->i", x, x)
    nearest, owners = np.full(len(x), np.inf), np.zeros(len(x), dtype=int)
    for component in range(components):
        chances = nearest / nearest.sum() if 0 < nearest.sum() < np.inf else None
        tried = rng.choice(len(x), 4, p=chances)
        distances = np.maximum(lengths[tried, None] + lengths - 2 * x[tried] @ x.T, 0)
        best = distances[np.minimum(distances, nearest).sum(axis=1).argmin()]
        owners[best < nearest] = component
        nearest = np.minimum(nearest, best)
    return np.eye(components)[owners]


def settled(before: Floats, after: Floats) -> bool:
    """Return whether a step of EM moved next to none of the rows' shares."""
    return bool(np.abs(after - before).sum() / 2 < _SETTLED * len(before))


def _fit_mixture(x: Floats, squares: Floats, components: int, common: Floats, rng: np.random.Generator) -> Gaussians:
    shares = first_shares(x, components, rng)
    for _ in range(_STEPS):
        fitted = weighted_gaussians(x, squares, shares, common)
        before, shares = shares, softmax(fitted.log_weights + fitted.log_densities(x, squares), axis=1)
        if settled(before, shares):
            break
    return fitted
