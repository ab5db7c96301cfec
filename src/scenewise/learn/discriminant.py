"""Linear discriminant analysis: a Gaussian for each label, with one shrunken covariance for all."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats, Ints

_SHRINKAGE = 0.3  # of the mean variance within labels
_LEAST_SCATTER = 1e-3  # for rows of unit length or more


@dataclass(frozen=True, eq=False)
class Discriminant:
    """`weights` have shape (features, labels)."""

    weights: Floats
    bias: Floats

    def scores(self, x: Floats) -> Floats:
        """Return log p(x | label), up to a constant, shape (..., labels)."""
        return x @ self.weights + self.bias


def fit_discriminant(x: Floats, labels: Ints, count: int) -> Discriminant:
    """Fit in closed form, at a cost that hardly grows with the `count` of labels. One with no row lies at zero."""
    means = np.zeros((count, x.shape[1]))
    np.add.at(means, labels, x)
    means /= np.maximum(np.bincount(labels, minlength=count), 1)[:, None]
    residuals = x - means.astype(x.dtype)[labels]
    within = residuals.T @ residuals / max(len(x), 1)
    ridge = _SHRINKAGE * max(np.trace(within), _LEAST_SCATTER) / len(within)
    weights = np.linalg.solve(within + ridge * np.eye(len(within)), means.T)
    return Discriminant(weights.astype(np.float32), -(means.T * weights).sum(axis=0) / 2)
