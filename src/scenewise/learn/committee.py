"""Boosted stumps for two or many labels, each against the rest."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.learn.boosting import Stumps, boost

_RATE, _COLUMNS, _ROWS = 0.3, 32, 256


@dataclass(frozen=True, eq=False)
class Committee:
    """Stumps for each label. Two labels need only the second's, so a single member stands for two."""

    members: tuple[Stumps, ...]

    def scores(self, x: Floats) -> Floats:
        """Return half the log odds of each label against the rest, were both equally common, shape (..., labels)."""
        votes = [member.predict(x) for member in self.members]
        return np.stack([-votes[0], votes[0]] if len(votes) == 1 else votes, axis=-1).astype(np.float64)


def fit_committee(x: Floats, labels: Ints, count: int, rounds: int = 100) -> Committee:
    """Fit so many `rounds` for each of `count` labels, which must be two or more."""
    if count < 2:
        raise ValueError("boosting needs at least two labels to tell apart")
    rng = np.random.default_rng(0)
    return Committee(
        tuple(
            boost(x, labels == label, rounds, rng, rate=_RATE, columns=_COLUMNS, rows=_ROWS)
            for label in ([1] if count == 2 else range(count))
        )
    )
