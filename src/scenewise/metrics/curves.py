"""Precision-recall and ROC curves of plain arrays, and the figures that sum them up.

Equal scores pass a threshold together, so nothing here depends on the order of the rows, and a bootstrap may repeat
them. A figure that is undefined is NaN.
"""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Bools, Floats, Ints
from scenewise.errors import InputError


@dataclass(frozen=True, eq=False)
class PrecisionRecall:
    """At each of the falling `thresholds`, the boxes `kept` and the `hits` among them, with `total` objects to find."""

    thresholds: Floats
    kept: Ints
    hits: Ints
    total: int

    @property
    def precision(self) -> Floats:
        return self.hits / self.kept

    @property
    def recall(self) -> Floats:
        return _share(self.hits, self.total)

    @property
    def f1(self) -> Floats:
        return 2 * self.hits / (self.kept + self.total)

    def hits_among(self, best: Ints) -> Floats:
        """Return the hits among that many of the best boxes; within a tie, their mean over every order of it."""
        return np.asarray(np.interp(best, np.append(0, self.kept), np.append(0, self.hits)))


@dataclass(frozen=True, eq=False)
class Roc:
    """The rates from (0, 0) to (1, 1), with a point for each distinct score."""

    false_positive_rate: Floats
    true_positive_rate: Floats


def precision_recall(scores: Floats, hit: Bools, total: int) -> PrecisionRecall:
    """Return the curve of n boxes, from their `scores` (n,) and whether each `hit` (n,) one of `total` objects."""
    scores, hit = np.asarray(scores, dtype=np.float64), np.asarray(hit, dtype=bool)
    if scores.ndim != 1 or scores.shape != hit.shape:
        raise InputError(f"a curve needs one verdict for each score, not shapes {hit.shape} and {scores.shape}")
    if np.isnan(scores).any():
        raise InputError("a score is not a number")
    if hit.sum() > total:
        raise InputError(f"there are {hit.sum()} hits, but only {total} objects to find")
    negated, groups, sizes = np.unique(-scores, return_inverse=True, return_counts=True)
    return PrecisionRecall(
        -negated, sizes.cumsum(), np.bincount(groups[hit], minlength=len(sizes)).cumsum(), int(total)
    )


def recall_at_eer(curve: PrecisionRecall) -> float:
    """Return the recall where it equals the precision, which is where as many boxes are kept as there are objects.

    A curve with fewer boxes than that gets its last recall, as if false alarms made up the number.
    """
    return float(curve.hits_among(np.array(curve.total))) / curve.total if curve.total else np.nan


def best_f1(curve: PrecisionRecall) -> float:
    """Return the highest harmonic mean of precision and recall at any threshold; 0 with no boxes."""
    return float(curve.f1.max(initial=0)) if curve.total else np.nan


def roc(scores: Floats, present: Bools) -> Roc:
    """Return the curve of n images, from their `scores` (n,), which may be -inf, and where the class is `present`."""
    curve = precision_recall(scores, present, int(np.count_nonzero(present)))
    hits, alarms = np.append(0, curve.hits), np.append(0, curve.kept - curve.hits)
    return Roc(_share(alarms, alarms[-1]), _share(hits, hits[-1]))


def auc(curve: Roc) -> float:
    """Return the chance that an image with the class outscores one without, where a tie counts half."""
    if len(curve.true_positive_rate) < 2:
        return np.nan
    return float(np.trapezoid(curve.true_positive_rate, curve.false_positive_rate))


def _share(counts: Ints, whole: int) -> Floats:
    return counts / (whole or np.nan)
