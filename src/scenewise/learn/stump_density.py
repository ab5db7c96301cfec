"""A Gaussian around a regression by boosted stumps (Friedman 2001)."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass

import numpy as np

from scenewise.arrays import Floats
from scenewise.learn.boosting import Stumps, boost
from scenewise.learn.mixture import LEAST_SPREAD, Mixture, Rows

_RATE = 0.1
_ROUNDS = (2, 4, 7, 12, 20, 30, 45, 70, 100, 150)


@dataclass(frozen=True, eq=False)
class StumpDensity:
    """The mean is what the `stumps` predict, and the standard deviation is `spread` everywhere."""

    stumps: Stumps
    spread: float

    def mixture(self, x: Floats) -> Mixture:
        means = self.stumps.predict(x)[None].astype(np.float64)
        return Mixture(np.zeros_like(means), means, np.full_like(means, self.spread))


def stump_densities(rows: Rows) -> Iterator[StumpDensity]:
    """Fit each input's mean value by least squares, and yield ever more of the rounds, for early stopping."""
    weights = rows.weights
    targets = np.bincount(rows.owners, weights * rows.y).astype(np.float64)
    stumps = boost(rows.x, targets, _ROUNDS[-1], np.random.default_rng(0), rate=_RATE)
    means, columns = stumps.votes(rows.x).cumsum(axis=1), astuple(stumps)
    for rounds in _ROUNDS:
        variance = np.average((rows.y - means[rows.owners, rounds - 1]) ** 2, weights=weights)
        yield StumpDensity(Stumps(*(column[:rounds] for column in columns)), max(float(variance) ** 0.5, LEAST_SPREAD))
