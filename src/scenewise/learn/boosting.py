"""Boosted stumps: gentleBoost (Friedman, Hastie and Tibshirani 2000) for classes, and least squares for numbers.

Each round fits one stump by weighted least squares, from histograms of the features in 256 bins (Dollar et al. 2014).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scenewise.arrays import Bools, Floats, Ints, Pixels
from scenewise.lanes import inlined, kernel

_BINS = 256
_ROWS_FOR_EDGES = 2048


@dataclass(frozen=True, eq=False)
class Stumps:
    """Round t adds `above[t]` where column `features[t]` exceeds `thresholds[t]`, and `below[t]` elsewhere."""

    features: Ints
    thresholds: Floats
    below: Floats
    above: Floats

    def votes(self, x: Floats) -> Floats:
        """Return what each round adds for each row, shape (..., rounds)."""
        return np.where(x[..., self.features] > self.thresholds, self.above, self.below)

    def predict(self, x: Floats) -> Floats:
        """Return the sum of the votes. For classes it estimates half the log odds, were both equally common."""
        return np.asarray(self.votes(x).sum(axis=-1))


def boost(
    x: Floats,
    y: Bools | Floats,
    rounds: int,
    rng: np.random.Generator,
    *,
    rate: float = 1.0,
    columns: int | None = None,
    rows: int | None = None,
) -> Stumps:
    """Fit classes, if `y` is boolean, or else numbers, to x (n, features). The two classes start with equal weight.

    `rate` shrinks each stump. To save time, a round can search only so many random `columns`, on about so many `rows`
    drawn by their weight; the stump that it finds is then fitted on all rows.
    """
    x = np.ascontiguousarray(x, dtype=np.float32)
    some = np.sort(x[rng.permutation(len(x))[:_ROWS_FOR_EDGES]].T, axis=1)
    ranks = np.arange(1, _BINS) * len(some[0]) // _BINS
    edges = np.ascontiguousarray((some[:, np.maximum(ranks - 1, 0)] + some[:, ranks]) / 2)
    classes = y.dtype == bool
    weights = np.where(y, 1 / max(y.sum(), 1), 1 / max(len(y) - y.sum(), 1)) if classes else np.ones(len(y))
    targets = 2.0 * y - 1 if classes else y.astype(np.float64)
    search = (min(columns or len(edges), len(edges)), rows or 0)
    features, bins, leaves = _rounds(
        _binned(x, edges), targets, weights, classes, rounds, rate, search, int(rng.integers(2**31))
    )
    return Stumps(features, edges[features, bins], leaves[0], leaves[1])


@kernel
def _binned(x: Floats, edges: Floats) -> Pixels:
    """Return how many edges lie under each value, shape (features, n)."""
    bins = np.empty((x.shape[1], x.shape[0]), np.uint8)
    for start in range(0, len(x), 128):
        for feature in range(x.shape[1]):
            for i in range(start, min(start + 128, len(x))):
                found = np.uint64(0)
                for bit in range(7, -1, -1):
                    half = np.uint64(1 << bit)
                    found += half * np.uint64(x[np.uint64(i), feature] > edges[feature, found + half - np.uint64(1)])
                bins[feature, i] = found
    return bins


@inlined
def _best_cut(histogram: NDArray[np.complex64], whole: complex) -> tuple[float, int]:
    """Return the largest fall in squared error, up to a constant, and the last bin under that cut."""
    best, where, weight, total = np.float32(-1), 0, np.float32(0), np.float32(0)
    least = np.float32(1e-5 * whole.real)
    for cut in range(_BINS - 1):
        weight += histogram[cut].real
        total += histogram[cut].imag
        under, over = weight + least, np.float32(whole.real) - weight + least
        gain = (total * total * over + (np.float32(whole.imag) - total) ** 2 * under) / (under * over)
        if gain > best:
            best, where = gain, cut
    return float(best), where


@kernel
def _rounds(
    bins: Pixels,
    targets: Floats,
    weights: Floats,
    classes: bool,
    rounds: int,
    rate: float,
    search: tuple[int, int],
    seed: int,
) -> tuple[Ints, Ints, Floats]:
    np.random.seed(seed)  # noqa: NPY002, as Numba's generator belongs to this thread alone
    columns, rows = search
    features, cuts, leaves = np.zeros(rounds, np.int64), np.zeros(rounds, np.int64), np.zeros((2, rounds), np.float32)
    # A row's weight and its weighted target are one complex number, so that a single addition bins both.
    drawn, pairs = np.empty(len(targets), np.uint32), np.empty(len(targets), np.complex64)
    histogram = np.empty(_BINS, np.complex64)
    for t in range(rounds):
        weights /= weights.sum()
        count, credit, unit = 0, np.random.random(), 1 / rows if rows else 0.0  # noqa: NPY002
        for i in range(len(targets)):
            credit += min(weights[i] * rows, 1.0) if rows else 1.0
            drawn[count], pairs[count] = i, max(weights[i], unit) * complex(1, targets[i])
            count += credit >= 1
            credit -= credit >= 1
        best, whole = -1.0, pairs[:count].sum()
        for feature in np.random.permutation(len(bins))[:columns]:  # noqa: NPY002
            histogram[:] = 0
            column = bins[feature]
            for i in range(count):
                histogram[column[drawn[i]]] += pairs[i]
            gain, cut = _best_cut(histogram, whole)
            if gain > best:
                best, features[t], cuts[t] = gain, feature, cut
        column, sums = bins[features[t]], np.zeros((2, 2))
        for i in range(len(targets)):
            side = int(column[i] > cuts[t])
            sums[side, 0] += weights[i]
            sums[side, 1] += weights[i] * targets[i]
        leaves[:, t] = rate * sums[:, 1] / (sums[:, 0] + 1e-12)
        factors = np.exp(np.outer(leaves[:, t], np.array([1, -1], np.float32)))
        for i in range(len(targets)):
            side = int(column[i] > cuts[t])
            if classes:
                weights[i] *= factors[side, int(targets[i] > 0)]
            else:
                targets[i] -= leaves[side, t]
    return features, cuts, leaves
