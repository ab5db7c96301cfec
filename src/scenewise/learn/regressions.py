"""Mixtures of linear regressions, fitted by EM. They differ in the gate, which says which regression applies where.

Cluster-weighted regression (Gershenfeld; Torralba 2003) has Gaussian clusters in x, the mixture of experts (Jordan and
Jacobs 1994) has a softmax, and with no x at all either is a plain mixture of Gaussians.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from scenewise.arrays import Floats
from scenewise.learn.mixture import LEAST_SPREAD, Mixture, Rows, log_shares, log_total

_MOST_COMPONENTS, _INPUTS_PER_COMPONENT = 3, 20
_PENALTIES = (1000.0, 200.0, 40.0, 8.0, 1.0)  # on the slopes, in rows
_GATE_DIMENSIONS = 8  # a gate that reads more is far too sure of itself
_GATE_PRECISION = 2.0
_PRIOR_ROWS = 0.5
_LONGEST_GATE_STEP = 2.0
_ITERATIONS, _TOLERANCE = 40, 1e-3  # nats an input

_GateStep: TypeAlias = Callable[[Floats, Floats, Floats], Floats]
"""Improves a gate, given the `_gate_terms` (terms, n) and what each component holds of each row (components, n)."""


@dataclass(frozen=True, eq=False)
class Regressions:
    """Component q has the mean `lines[q] @ [1, x]` and the standard deviation `spreads[q]`.

    Its weight is the softmax of `gate[q] @ [1, u, u^2]`, where u is the first 8 dimensions of x.
    """

    gate: Floats
    lines: Floats
    spreads: Floats

    def mixture(self, x: Floats) -> Mixture:
        means = self.lines[:, :1] + self.lines[:, 1:] @ x.T
        return Mixture(log_shares(self.gate @ _gate_terms(x)), means, np.tile(self.spreads[:, None], len(x)))


def cluster_weighted(rows: Rows) -> Iterator[Regressions]:
    """Maximise p(x, y) = sum over q of P(q) N(x; q) N(y; line q at x), with diagonal covariances."""
    return _path(rows, _cluster_step, generative=True)


def mixture_of_experts(rows: Rows) -> Iterator[Regressions]:
    """Maximise p(y | x) = sum over q of softmax(q; x) N(y; line q at x)."""
    return _path(rows, _softmax_step, generative=False)


def unconditional(rows: Rows) -> Iterator[Regressions]:
    """Maximise p(y), a mixture of Gaussians. The fits read an x of no dimensions."""
    return cluster_weighted(replace(rows, x=rows.x[:, :0]))


def _path(rows: Rows, step: _GateStep, generative: bool) -> Iterator[Regressions]:
    x = rows.x[rows.owners]
    # EM starts from slices of y, which suit several modes, or of the first dimension, which suit a bent line.
    orders = [np.argsort(np.argsort(values)) for values in (rows.y, *x.T[:1])]
    for count in range(1, _MOST_COMPONENTS + 1):
        if count > 1 and len(rows.x) < count * _INPUTS_PER_COMPONENT:
            return
        starts = [np.eye(count)[:, order * count // len(x)] for order in (orders if count > 1 else orders[:1])]
        for penalty in _PENALTIES[:: 1 if count == 1 else 2] if x.size else _PENALTIES[:1]:
            fits = [_maximise(rows, start, penalty, step, generative) for start in starts]
            yield max(fits, key=lambda fit: fit[0])[1]


def _maximise(
    rows: Rows, shares: Floats, penalty: float, step: _GateStep, generative: bool
) -> tuple[float, Regressions]:
    """Run EM from the components' `shares` (components, n) of each value; return the log likelihood and the fit."""
    x, y, weights = rows.x[rows.owners], rows.y, rows.weights
    terms, design = _gate_terms(x), np.vstack([np.ones(len(x)), x.T])
    ridge = np.diag([1e-3] + [penalty] * x.shape[1])
    gate: Floats = np.zeros((len(shares), len(terms)))
    likelihood = -np.inf
    for _ in range(_ITERATIONS if len(shares) > 1 else 1):
        held = shares * weights
        weighted = held[:, None] * design
        lines = np.linalg.solve(weighted @ design.T + ridge, weighted @ y[:, None])[..., 0]
        means = lines @ design
        variances = ((held * (y - means) ** 2).sum(axis=1) + _PRIOR_ROWS) / (held.sum(axis=1) + _PRIOR_ROWS)
        spreads = np.maximum(np.sqrt(variances), LEAST_SPREAD)
        gate = step(gate, terms, held)
        logits = gate @ terms
        joint = Mixture(logits if generative else log_shares(logits), means, spreads[:, None]).log_joint(y)
        total = log_total(joint)
        shares, before, likelihood = np.exp(joint - total), likelihood, float(total[0] @ weights) / len(rows.x)
        if abs(likelihood - before) < _TOLERANCE:
            break
    return likelihood, Regressions(gate, lines, spreads)


def _gate_terms(x: Floats) -> Floats:
    leading = x.T[:_GATE_DIMENSIONS]
    return np.vstack([np.ones(len(x)), leading, leading**2])


def _cluster_step(_: Floats, terms: Floats, held: Floats) -> Floats:
    """Return log P(q) N(x; q), up to a constant, as a quadratic. Each cluster also holds a little of every row."""
    sums = (held + 2 * _PRIOR_ROWS / held.shape[1]) @ terms.T
    counts = sums[:, 0]
    means, squares = np.hsplit(sums[:, 1:] / counts[:, None], 2)
    variances = squares - means**2 + LEAST_SPREAD**2
    constants = np.log(counts / counts.sum()) - (means**2 / variances + np.log(variances)).sum(axis=1) / 2
    return np.column_stack([constants, means / variances, -0.5 / variances])


def _softmax_step(gate: Floats, terms: Floats, held: Floats) -> Floats:
    """Take one step of iteratively reweighted least squares, on the constant and linear terms only."""
    count, linear = len(gate), terms[: (len(terms) + 1) // 2]
    p, weights = np.exp(log_shares(gate @ terms)), held.sum(axis=0)
    gradient = (held - p * weights) @ linear.T - _GATE_PRECISION * gate[:, : len(linear)]
    curvature = p[:, None] * (np.eye(count)[..., None] - p) * weights
    hessian = ((curvature[:, :, None] * linear) @ linear.T).swapaxes(1, 2).reshape(gradient.size, -1)
    step = np.linalg.solve(hessian + _GATE_PRECISION * np.eye(gradient.size), gradient.ravel()).reshape(count, -1)
    gate = gate.copy()
    gate[:, : len(linear)] += step / max(1, np.abs(step).max() / _LONGEST_GATE_STEP)
    return gate
