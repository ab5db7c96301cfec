"""Reducing the backbone's tokens to a quarter of their channels and a byte each, so that a whole set fits in memory."""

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


class Reducer(nn.Module):
    """PCA, rounded to int8. `scales` give each channel back its share of the variance, which rounding evens out."""

    def __init__(self, samples: Tensor) -> None:
        super().__init__()
        width = samples.shape[1] // TAPS
        weights = (_DEPTH_WEIGHT ** torch.arange(TAPS)).repeat_interleave(width) / (samples.std(0) + 1e-3)
        variances, axes = torch.linalg.eigh(torch.cov((samples * weights).T))
        variances, axes = variances.flip(0)[:width].clamp(min=1e-3), axes.flip(1)[:, :width]
        self.projection = weights[:, None] * axes * _LEVELS_PER_DEVIATION / variances.sqrt()
        self.offset = -samples.mean(0) @ self.projection
        self.scales = (variances / variances.mean()).sqrt() / _LEVELS_PER_DEVIATION

    def forward(self, tokens: Tensor) -> Tensor:
        return torch.add(tokens @ self.projection, self.offset).clamp(-127, 127).round().to(torch.int8)


def fit_reducer(windows: Sequence[tuple[Floats, Labels]], rng: np.random.Generator) -> Reducer:
    """Fit to tokens of which half come from inside objects, which may cover very little of the images."""
    count = _SAMPLES // (2 * len(windows)) + 1
    samples = []
    for tokens, labels in windows:
        corner = np.array(tokens.shape[1::-1])
        regions = np.tile([0, 0, *corner], (count, 1))
        if len(labels):
            regions = np.vstack([regions, rng.choice(labels.xyxy, count)])
        x, y = np.minimum(rng.uniform(regions[:, :2], regions[:, 2:]).astype(int), corner - 1).T
        samples.append(tokens[y, x])
    return Reducer(torch.from_numpy(np.concatenate(samples)))
