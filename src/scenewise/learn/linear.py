"""Linear models with a Gaussian prior on their weights."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Bools, Floats
from scenewise.logistic import expit

_PENALTIES = np.geomspace(1e-3, 1e2, 16)  # as multiples of the inputs' mean variance and count


@dataclass(frozen=True, eq=False)
class Ridge:
    """A linear map, and the root mean square `errors` that each output has on rows it was not fitted on."""

    weights: Floats
    bias: Floats
    errors: Floats

    def predict(self, x: Floats) -> Floats:
        return x @ self.weights + self.bias


def fit_ridge(x: Floats, y: Floats) -> tuple[Ridge, Floats]:
    """Fit y (n, outputs) to x (n, inputs), n >= 2, and also return the leave-one-out predictions.

    Each output takes the penalty with the least leave-one-out error, which one decomposition gives in closed form.
    """
    x_mean, y_mean = x.mean(axis=0), y.mean(axis=0)
    u, s, vt = np.linalg.svd((x - x_mean).astype(np.float64), full_matrices=False)
    projected = u.T @ (y - y_mean)
    penalties = _PENALTIES * max(float(np.sum(s**2)) / len(s), 1e-12) * 10
    shrinkages = s**2 / (s**2 + penalties[:, None])
    residuals = np.array(
        [(y - y_mean - (u * kept) @ projected) / (1 - 1 / len(x) - u**2 @ kept)[:, None] for kept in shrinkages]
    )
    errors = np.sqrt((residuals**2).mean(axis=1))
    best, outputs = errors.argmin(axis=0), np.arange(y.shape[1])
    weights = vt.T @ (s[:, None] / (s[:, None] ** 2 + penalties[best]) * projected)
    ridge = Ridge(weights.astype(np.float32), y_mean - x_mean @ weights, errors[best, outputs])
    return ridge, y - residuals[best, :, outputs].T


def fit_logistic(x: Floats, y: Floats | Bools, prior: Floats, precision: Floats, offset: Floats | float = 0) -> Floats:
    """Return the most probable weights of P(y) = sigmoid(x @ weights + offset), by damped Newton steps.

    `y` may be fractions. Each weight has a Gaussian prior, with mean `prior` and a positive `precision`.
    """

    def cost(weights: Floats) -> float:
        return float(log_loss(x @ weights + offset, y).sum() + precision @ (weights - prior) ** 2 / 2)

    weights = prior.astype(np.float64)
    for _ in range(50):
        p = expit(x @ weights + offset)
        gradient = x.T @ (p - y) + precision * (weights - prior)
        step = np.linalg.solve((x.T * (p * (1 - p))) @ x + np.diag(precision), gradient)
        if step @ gradient < 1e-9:
            break
        before = cost(weights)
        while cost(weights - step) > before:
            step /= 2
        weights -= step
    return weights


def log_loss(logits: Floats, y: Floats | Bools) -> Floats:
    """Return each row's cross-entropy, in nats."""
    losses: Floats = np.logaddexp(0, logits) - y * logits
    return losses


def log_odds(p: Floats) -> Floats:
    """Return log(p / (1 - p)), kept finite at 0 and 1."""
    p = np.clip(p, 1e-9, 1 - 1e-9)
    return np.log(p) - np.log1p(-p)
