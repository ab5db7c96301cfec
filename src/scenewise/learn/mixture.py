"""Mixtures of Gaussians over one number, and what it takes to be a model of such a mixture given an input."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Protocol, TypeAlias

import numpy as np

from scenewise.arrays import Bools, Floats, Ints

LEAST_SPREAD = 0.05
"""Of a component, where the values have a spread of 1. Without it, one could close in on a single value."""

_LOG_PEAK = -np.log(2 * np.pi) / 2


@dataclass(frozen=True, eq=False)
class Mixture:
    """One mixture for each of n inputs. The fields have shape (..., components, n); `spreads` are standard deviations.

    With n = 1, the one mixture serves any number of values.
    """

    log_weights: Floats
    means: Floats
    spreads: Floats

    def log_joint(self, y: Floats) -> Floats:
        """Return log p(component, y), shape (..., components, n)."""
        return np.asarray(
            self.log_weights - np.log(self.spreads) - ((y - self.means) / self.spreads) ** 2 / 2 + _LOG_PEAK
        )

    def log_density(self, y: Floats) -> Floats:
        """Return log p(y), shape (..., n)."""
        return log_total(self.log_joint(y))[..., 0, :]

    def widened(self, factor: Floats | float) -> "Mixture":
        return replace(self, spreads=self.spreads * factor)


@dataclass(frozen=True, eq=False)
class Rows:
    """Values `y` (n,), each of which belongs to the row of `x` (inputs, dimensions) that `owners` (n,) names.

    Every input owns a value, and counts once however many it owns. Learners expect `x` and `y` to be standardised.
    """

    x: Floats
    y: Floats
    owners: Ints

    @property
    def weights(self) -> Floats:
        """What each value counts for, shape (n,)."""
        return 1 / np.bincount(self.owners)[self.owners]

    def of(self, inputs: Bools) -> "Rows":
        """Return the inputs that a mask picks, with all their values."""
        kept = inputs[self.owners]
        return Rows(self.x[inputs], self.y[kept], (np.cumsum(inputs) - 1)[self.owners[kept]])


class Density(Protocol):
    """A model of p(y | x). A frozen dataclass, so that the model file can hold it."""

    def mixture(self, x: Floats) -> Mixture:
        """Return the density of y for each row of x (n, dimensions)."""


Learner: TypeAlias = Callable[[Rows], Iterator[Density]]
"""Yields ever less regularised fits. The i-th has the same settings on any rows, so validation can choose i."""


def log_total(logs: Floats) -> Floats:
    """Return logsumexp over the components, shape (..., 1, n). SciPy's spends most of a small fit on its checks."""
    top = logs.max(axis=-2, keepdims=True)
    return np.asarray(top + np.log(np.exp(logs - top).sum(axis=-2, keepdims=True)))


def log_shares(logs: Floats) -> Floats:
    """Return log softmax over the components."""
    return logs - log_total(logs)
