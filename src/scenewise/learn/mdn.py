"""The mixture density network (Bishop 1994): a perceptron whose outputs are a mixture's weights, means and spreads."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats
from scenewise.learn.mixture import LEAST_SPREAD, Mixture, Rows, log_shares

_HIDDEN, _COMPONENTS, _RESTARTS = 8, 3, 3
_OUTPUTS = 3 * _COMPONENTS
_DECAY = 2.0  # the precision of each weight's prior
_PACE, _MOMENTUM, _MEMORY = 0.1, 0.8, 0.95
_CHECKPOINTS = frozenset(np.geomspace(4, 400, 24).round().astype(int).tolist())


@dataclass(frozen=True, eq=False)
class DensityNetwork:
    """Eight tanh units and three components. `parameters` (..., count) are both layers, each with its biases first.

    Leading axes are separate networks, which train side by side.
    """

    parameters: Floats

    def mixture(self, x: Floats) -> Mixture:
        return self._forward(x)[1]

    def gradient(
        self, x: Floats, y: Floats, weights: Floats, shares: Floats | None = None, widening: float = 1
    ) -> Floats:
        """Return the gradient of the sum of `weights` * log p(y | x), with the spreads times `widening`.

        Where the components are part of a larger mixture, `shares` (components, n) are theirs of each value in it.
        """
        hidden, mixture = self._forward(x)
        wide = mixture.widened(widening)
        held = weights * (np.exp(log_shares(wide.log_joint(y))) if shares is None else shares)
        z = (y - wide.means) / wide.spreads
        by_logit = held - np.exp(mixture.log_weights) * held.sum(axis=-2, keepdims=True)
        by_spread = held * (z**2 - 1) * (1 - LEAST_SPREAD / mixture.spreads)
        by_output = np.concatenate([by_logit, held * z / wide.spreads, by_spread], axis=-2)
        by_hidden = self._layers()[1][..., 1:, :] @ by_output * (1 - hidden**2)
        parts = (
            by_hidden.sum(axis=-1),
            (by_hidden @ x).swapaxes(-1, -2),
            by_output.sum(axis=-1),
            hidden @ by_output.swapaxes(-1, -2),
        )
        return np.concatenate([part.reshape(*self.parameters.shape[:-1], -1) for part in parts], axis=-1)

    def _layers(self) -> tuple[Floats, Floats]:
        networks, cut = self.parameters.shape[:-1], -(_HIDDEN + 1) * _OUTPUTS
        first, second = self.parameters[..., :cut], self.parameters[..., cut:]
        return first.reshape(*networks, -1, _HIDDEN), second.reshape(*networks, -1, _OUTPUTS)

    def _forward(self, x: Floats) -> tuple[Floats, Mixture]:
        first, second = (layer.swapaxes(-1, -2) for layer in self._layers())
        hidden = np.tanh(first[..., :1] + first[..., 1:] @ x.T)
        outputs = second[..., :1] + second[..., 1:] @ hidden
        logits, means, logs = (outputs[..., i : i + _COMPONENTS, :] for i in range(0, _OUTPUTS, _COMPONENTS))
        return hidden, Mixture(log_shares(logits), means, LEAST_SPREAD + np.exp(logs))


def density_networks(rows: Rows) -> Iterator[DensityNetwork]:
    """Train three restarts with weight decay, and yield the likeliest after ever more steps, for early stopping."""
    x, y, weights = rows.x[rows.owners], rows.y, rows.weights
    rng = np.random.default_rng(0)
    first = rng.normal(0, 0.2 / np.sqrt(x.shape[1]), (_RESTARTS, x.shape[1] + 1, _HIDDEN))
    second = rng.normal(0, 0.1, (_RESTARTS, _HIDDEN + 1, _OUTPUTS))
    second[:, 0] += np.concatenate([np.zeros(_COMPONENTS), np.linspace(-0.8, 0.8, _COMPONENTS), [-0.3] * _COMPONENTS])
    decay = (
        np.concatenate([np.repeat(np.arange(len(layer[0])) > 0, layer.shape[2]) for layer in (first, second)]) * _DECAY
    )

    def gradient(parameters: Floats) -> Floats:
        slope = DensityNetwork(parameters).gradient(x, y, weights)
        return np.asarray(slope - decay * parameters)

    for parameters in climb(gradient, np.hstack([first.reshape(_RESTARTS, -1), second.reshape(_RESTARTS, -1)])):
        yield DensityNetwork(parameters[(DensityNetwork(parameters).mixture(x).log_density(y) @ weights).argmax()])


def climb(gradient: Callable[[Floats], Floats], parameters: Floats) -> Iterator[Floats]:
    """Ascend with momentum, and yield the parameters after 4, 5, 6, 7, 9 ... 400 steps.

    The last axis shares one step size, unlike in Adam, so that weak directions are learned last and stopping early
    acts as a ridge penalty.
    """
    last = max(_CHECKPOINTS)
    velocity, power = np.zeros_like(parameters), np.zeros((*parameters.shape[:-1], 1))
    for step in range(1, last + 1):
        slope = gradient(parameters)
        velocity += (1 - _MOMENTUM) * (slope - velocity)
        power += (1 - _MEMORY) * ((slope**2).sum(axis=-1, keepdims=True) - power)
        pace = _PACE * (1 - step / (last + 1))
        parameters = parameters + pace * velocity / np.sqrt(power / (1 - _MEMORY**step) + 1e-12)
        if step in _CHECKPOINTS:
            yield parameters
