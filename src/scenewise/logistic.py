"""The functions of `scipy.special` that running a model needs, since importing that takes longer than detecting."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def expit(x: ArrayLike) -> Any:
    """Return the probabilities that have these log odds."""
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(np.negative(x)))


def log_expit(x: ArrayLike) -> Any:
    """Return the logarithm of `expit`, which is exact in both tails."""
    return np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x)))


def logsumexp(x: ArrayLike, axis: int | None = None) -> Any:
    """Return the logarithm of the sum of the exponentials."""
    top = _top(x, axis)
    with np.errstate(divide="ignore"):
        return np.log(np.exp(x - top).sum(axis)) + top.squeeze(axis)


def log_softmax(x: ArrayLike, axis: int | None = None) -> Any:
    """Return logarithms that are shifted so that their exponentials sum to 1."""
    lowered = x - _top(x, axis)
    with np.errstate(divide="ignore"):
        return lowered - np.log(np.exp(lowered).sum(axis, keepdims=True))


def softmax(x: ArrayLike, axis: int | None = None) -> Any:
    """Return the exponentials as shares of their sum."""
    shares = np.exp(x - _top(x, axis))
    return shares / shares.sum(axis, keepdims=True)


def _top(x: ArrayLike, axis: int | None) -> Any:
    top = np.max(x, axis, keepdims=True)
    return np.where(np.isfinite(top), top, 0)
