"""Reducing the backbone's tokens to a quarter of their channels and a byte each, so that a whole set fits in memory.

Some channels come from the early taps alone, and the others hold what the late taps add to those. Zeros there are
thus the best guess for a patch that the later blocks passed over, and one head serves however many of them they see.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from scenewise.arrays import Floats
from scenewise.dataset import Labels
from scenewise.features.backbone import TAPS

_SAMPLES = 10_000
_DEPTH_WEIGHT = 1.25  # each later tap counts this much more, or texture would crowd out meaning
_LEVELS_PER_DEVIATION = 24.0
_EARLY_SHARE = 0.5  # of the channels
_PENALTY = 0.02  # of the inputs' mean variance
_SURROUND = 0.75  # in patches: an object's edges are read from the patches beside it too


class Reducer(nn.Module):
    """Nested PCA, rounded to int8. `scales` give each channel back its share of the variance, which rounding evens out.

    The `late` channels are those that need the later blocks. The `probe`'s product with a patch's early taps is the
    higher, the likelier the patch is on an object.
    """

    def __init__(self, samples: Tensor, on_object: Tensor) -> None:
        super().__init__()
        width, half = samples.shape[1] // TAPS, samples.shape[1] // 2
        weights = (_DEPTH_WEIGHT ** torch.arange(TAPS)).repeat_interleave(width) / (samples.std(0) + 1e-3)
        centred = (samples - samples.mean(0)) * weights
        covariance = centred.T @ centred / len(centred)
        early = covariance[:half, :half] + (_PENALTY * covariance[:half, :half].diag().mean() + 1e-6) * torch.eye(half)
        guess = torch.linalg.solve(early, covariance[:half])
        early_axes = _leading(covariance[:half].T @ guess, round(width * _EARLY_SHARE))
        to_early = torch.cat([guess @ early_axes, torch.zeros(half, early_axes.shape[1])])
        to_rest = torch.eye(2 * half) - to_early @ early_axes.T
        to_late = to_rest @ _leading(to_rest.T @ covariance @ to_rest, width - early_axes.shape[1])

        axes = torch.cat([to_early, to_late], dim=1)
        variances, order = ((covariance @ axes) * axes).sum(0).clamp(min=1e-3).sort(descending=True)
        self.projection = weights[:, None] * axes[:, order] * _LEVELS_PER_DEVIATION / variances.sqrt()
        self.offset = -samples.mean(0) @ self.projection
        self.scales = (variances / variances.mean()).sqrt() / _LEVELS_PER_DEVIATION
        self.late = order >= early_axes.shape[1]
        self.probe = weights[:half] * torch.linalg.solve(early, centred[:, :half].T @ on_object / len(centred))

    def forward(self, tokens: Tensor) -> Tensor:
        passed_over = tokens[..., -8:].abs().amax(dim=-1, keepdim=True) == 0
        reduced = torch.add(tokens @ self.projection, self.offset).masked_fill(passed_over & self.late, 0)
        return reduced.clamp(-127, 127).round().to(torch.int8)


def fit_reducer(windows: Sequence[tuple[Floats, Labels]], rng: np.random.Generator) -> Reducer:
    """Fit to tokens of which half come from inside objects, which may cover very little of the images."""
    count = _SAMPLES // (2 * len(windows)) + 1
    samples, on_object = [], []
    for tokens, labels in windows:
        corner = np.array(tokens.shape[1::-1])
        regions, around = np.tile([0, 0, *corner], (count, 1)), labels.xyxy + _SURROUND * np.array([-1, -1, 1, 1])
        if len(labels):
            regions = np.vstack([regions, rng.choice(labels.xyxy, count)])
        x, y = np.minimum(rng.uniform(regions[:, :2], regions[:, 2:]).astype(int), corner - 1).T
        middles = np.column_stack([x, y])[:, None] + 0.5
        samples.append(tokens[y, x])
        on_object.append(((middles > around[:, :2]) & (middles < around[:, 2:])).all(axis=2).any(axis=1))
    return Reducer(torch.from_numpy(np.concatenate(samples)), torch.from_numpy(np.concatenate(on_object)).float())


def _leading(covariance: Tensor, count: int) -> Tensor:
    axes: Tensor = torch.linalg.eigh(covariance)[1]
    return axes[:, -count:]
