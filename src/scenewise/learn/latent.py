"""Latent classes of rows that have both measurements and yes-or-no flags, such as a gist and the objects present."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.learn.classifier import folds_by_label
from scenewise.learn.gaussians import Gaussians, common_variance, first_shares, settled, weighted_gaussians
from scenewise.logistic import log_softmax, logsumexp, softmax

_SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
_ROWS_PER_CLASS = 10
_PRIOR_ROWS = 2.0  # how many rows a flag's overall rate is worth to a class
_INDEPENDENT = 48  # more measurements than this count as so many, or they would drown the flags
_POWERS = np.geomspace(1 / 16, 2, 6)
_STEPS = 15
_FOLDS, _ENOUGH_HELD_OUT = 4, 200
_LEAST_GAIN = 0.01  # in nats a row, as the best of many tries is flattered by chance


@dataclass(frozen=True, eq=False)
class _Latent:
    gaussians: Gaussians
    rates: Floats
    shares: Floats


def smoothed_rates(flags: Floats, shares: Floats) -> Floats:
    """Return P(flag | class), shape (classes, flags), from rows (n, flags) and their `shares` (n, classes)."""
    overall = (flags.sum(axis=0) + 0.5) / (len(flags) + 1)
    return np.asarray((shares.T @ flags + _PRIOR_ROWS * overall) / (shares.sum(axis=0)[:, None] + _PRIOR_ROWS))


def flag_likelihoods(flags: Floats, rates: Floats) -> Floats:
    """Return log P(a row's flags | class), shape (n, classes)."""
    return np.asarray(flags @ np.log(rates).T + (1 - flags) @ np.log1p(-rates).T)


def latent_classes(x: Floats, flags: Floats, groups: Ints) -> Ints:
    """Return a class for each row, by EM on diagonal Gaussians for `x` and independent `flags`. Class 0 is the largest.

    Their number is the least that predicts the flags of held-out `groups` from `x` about as well as the best.
    """
    x = np.asarray(x, dtype=np.float64)
    sizes = [size for size in _SIZES if size * _ROWS_PER_CLASS <= len(x)]
    fold_of = folds_by_label(np.zeros(len(x), dtype=int), 1, groups, _FOLDS)
    if len(sizes) < 2 or len(np.unique(fold_of)) < 2:
        return np.zeros(len(x), dtype=int)
    tried: list[Floats] = []
    for own in (fold_of == fold for fold in np.unique(fold_of)):
        if sum(part.shape[-1] for part in tried) < _ENOUGH_HELD_OUT:
            tried.append(np.array([_foresight(_fit(x[~own], flags[~own], k), x[own], flags[own]) for k in sizes]))
    held_out = np.concatenate(tried, axis=-1)
    fits = held_out[np.arange(len(sizes)), held_out.sum(axis=-1).argmax(axis=1)]
    behind = fits[fits.sum(axis=1).argmax()] - fits
    size = sizes[np.argmax(behind.mean(axis=1) - _LEAST_GAIN <= behind.std(axis=1) / np.sqrt(behind.shape[1]))]
    labels = _fit(x, flags, size).shares.argmax(axis=1)
    return np.asarray(np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels])


def _power(x: Floats) -> float:
    return min(1.0, _INDEPENDENT / max(int(x.shape[1]), 1))


def _fit(x: Floats, flags: Floats, size: int) -> _Latent:
    squares = x**2
    # Seeds are spread over both, with the same say for each.
    both = np.hstack([part / (np.sqrt(part.var(axis=0).sum()) or 1) for part in (x, flags)])
    shares = first_shares(both, size, np.random.default_rng(0))
    common = common_variance(x, squares, shares)
    for _ in range(_STEPS):
        gaussians, rates = weighted_gaussians(x, squares, shares, common), smoothed_rates(flags, shares)
        measured = gaussians.log_weights + _power(x) * gaussians.log_densities(x, squares)
        before, shares = shares, softmax(measured + flag_likelihoods(flags, rates), axis=1)
        if settled(before, shares):
            break
    return _Latent(gaussians, rates, shares)


def _foresight(latent: _Latent, x: Floats, flags: Floats) -> Floats:
    """Return log P(flags | x) at each of several temperatures, shape (temperatures, n)."""
    tempered = _power(x) * _POWERS[:, None, None] * latent.gaussians.log_densities(x)
    expected = log_softmax(latent.gaussians.log_weights + tempered, axis=-1)
    return np.asarray(logsumexp(expected + flag_likelihoods(flags, latent.rates), axis=-1))
