"""Which classes the gist expects in the image (Murphy, Torralba, Eaton and Freeman, section 4)."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats
from scenewise.context.base import Observation, Scenes
from scenewise.learn.linear import Ridge, fit_logistic, fit_ridge
from scenewise.logistic import log_expit


@dataclass(frozen=True, eq=False)
class Presence:
    """A ridge regression for each class, and the `slopes` and `offsets` that turn its output into log odds."""

    ridge: Ridge
    slopes: Floats
    offsets: Floats

    def log_probabilities(self, gist: Floats) -> Floats:
        """Return log P(present | gist) for each class."""
        logs: Floats = log_expit(self.slopes * self.ridge.predict(gist) + self.offsets)
        return logs

    def evidence(self, seen: Observation) -> Floats:
        return self.log_probabilities(seen.gist)[seen.candidates.class_ids, None]


def fit_presence(scenes: Scenes) -> Presence:
    present = scenes.dataset.presence()
    ridge, unseen = fit_ridge(scenes.gists, present)
    links = [
        fit_logistic(np.column_stack([guess, np.ones(len(guess))]), truth, np.array([6.0, -3.0]), np.full(2, 0.1))
        for guess, truth in zip(unseen.T, present.T, strict=True)
    ]
    return Presence(ridge, *np.transpose(links))
