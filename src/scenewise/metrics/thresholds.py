"""Choosing a threshold from a curve, and checking scores against what happened."""

from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

import numpy as np

from scenewise.arrays import Bools, Floats, Ints
from scenewise.metrics.curves import PrecisionRecall

_FEWEST_KEPT = 10  # a precision among fewer boxes is luck
_SLACK = 0.99  # of the best, which a threshold with fewer digits must still reach
_BINS = 10


@dataclass(frozen=True)
class Setting:
    """What keeping the boxes that score at least `threshold` gives. It has few digits, and its figures are its own."""

    threshold: float
    precision: float
    recall: float


@dataclass(frozen=True, eq=False)
class Reliability:
    """For each tenth of the scale that has boxes: their mean score, the share that are right, and their number."""

    scores: Floats
    shares: Floats
    counts: Ints


def for_best_f1(curve: PrecisionRecall) -> Setting | None:
    """Return the setting with the best F1, or None if nothing is ever found."""
    return _setting(curve, curve.f1)


def for_precision(curve: PrecisionRecall, wanted: float) -> Setting | None:
    """Return the setting that finds most at this precision or more, or None if fewer than 10 boxes have it."""
    enough = (curve.precision >= wanted) & (curve.kept >= _FEWEST_KEPT)
    return _setting(curve, np.where(enough, curve.recall, 0.0))


def for_recall(curve: PrecisionRecall, wanted: float) -> Setting | None:
    """Return the setting with the best precision at this recall or more, or None if it is never reached."""
    merit = curve.precision + 1e-9 * curve.recall  # of equal precisions, the one that finds more
    return _setting(curve, np.where(curve.recall >= wanted, merit, 0.0))


def _setting(curve: PrecisionRecall, merit: Floats) -> Setting | None:
    if not (merit > 0).any():
        return None
    exact, rising = float(curve.thresholds[merit.argmax()]), curve.thresholds[::-1]
    contexts = (Context(digits, way) for digits in range(2, 17) for way in (ROUND_FLOOR, ROUND_CEILING))
    for threshold in (*(float(context.plus(Decimal(repr(exact)))) for context in contexts), exact):
        last = len(rising) - 1 - int(np.searchsorted(rising, threshold))
        if last >= 0 and merit[last] >= _SLACK * merit.max():
            break
    return Setting(threshold, float(curve.hits[last] / curve.kept[last]), float(curve.hits[last] / curve.total))


def reliability(scores: Floats, hit: Bools) -> Reliability:
    """Bin boxes whose `scores` lie between 0 and 1."""
    bins = np.minimum(scores * _BINS, _BINS - 1).astype(np.int64)
    counts = np.bincount(bins)
    used = counts > 0
    means, shares = (np.bincount(bins, values)[used] / counts[used] for values in (scores, hit))
    return Reliability(means, shares, counts[used])


def calibration_error(bins: Reliability) -> float | None:
    """Return the mean gap between score and share, over the boxes that score 0.1 or more; None with none of them.

    The weaker ones are so many, and so easily right about being wrong, that they would hide any gap.
    """
    weights = bins.counts * (bins.scores >= 1 / _BINS)
    return float(np.average(np.abs(bins.scores - bins.shares), weights=weights)) if weights.any() else None
