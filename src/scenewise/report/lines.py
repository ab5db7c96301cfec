"""Curves as SVG points on a square of 100 units. Their number is bounded, however many boxes there are."""

from collections.abc import Sequence

import numpy as np

from scenewise.arrays import Floats
from scenewise.metrics.curves import PrecisionRecall, Roc
from scenewise.metrics.thresholds import Reliability

_POINTS = 100
_FEWEST_IN_A_BIN = 5


def precision_recall_line(curve: PrecisionRecall) -> str:
    if not len(curve.kept):
        return ""
    # By boxes kept, since a straight line across a tie would overstate the precision.
    last = np.interp(np.linspace(0, curve.hits[-1], _POINTS), *_first_reached(curve))
    kept = np.unique(np.maximum(1, last.round())).astype(np.int64)
    hits = curve.hits_among(kept)
    return _points(np.append(0, hits / curve.total), np.append(hits[0] / kept[0], hits / kept))


def roc_line(curves: Sequence[Roc]) -> str:
    """Return the mean of the curves, so that each class weighs the same."""
    if not curves:
        return ""
    rates = np.linspace(0, 1, _POINTS // 2) ** 2  # the left end matters most
    found = np.mean([np.interp(rates, one.false_positive_rate, one.true_positive_rate) for one in curves], axis=0)
    return _points(np.append(0, rates), np.append(0, found))


def reliability_line(bins: Reliability | None) -> str:
    if bins is None:
        return ""
    shown = bins.counts >= _FEWEST_IN_A_BIN
    return _points(bins.scores[shown], bins.shares[shown])


def _first_reached(curve: PrecisionRecall) -> tuple[Floats, Floats]:
    hits, first = np.unique(np.append(0, curve.hits), return_index=True)
    return hits.astype(float), np.append(0.0, curve.kept)[first]


def _points(x: Floats, y: Floats) -> str:
    return " ".join(f"{100 * a:.1f},{100 - 100 * b:.1f}" for a, b in zip(x.tolist(), y.tolist(), strict=True))
