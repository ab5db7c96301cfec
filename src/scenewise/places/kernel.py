"""Kernel ridge regression onto the labels, for those that have many looks, such as a category of place."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.places.stretches import thinned

_PENALTY = 0.1
_MOST_ROWS = 4000  # the cost is their cube


@dataclass(frozen=True, eq=False)
class Kernel:
    """Unit-length training `rows`, and their `weights` for each label. The kernel is a Gaussian of unit variance."""

    rows: Floats
    weights: Floats
    shares: Floats

    def scores(self, x: Floats) -> Floats:
        """Return roughly P(label | x), shape (..., labels)."""
        return np.asarray(np.exp(x @ self.rows.T - 1) @ self.weights + self.shares)


def fit_kernel(x: Floats, labels: Ints, count: int) -> Kernel:
    """Fit to unit-length rows, or to an even sample of each label's if there are many."""
    kept = thinned(labels, _MOST_ROWS)
    rows, targets = x[kept], np.eye(count)[labels[kept]]
    kernel, shares = np.exp(rows @ rows.T - 1), targets.mean(axis=0)
    kernel[np.diag_indices(len(rows))] += _PENALTY
    return Kernel(rows, np.linalg.solve(kernel, targets - shares).astype(np.float32), shares)
