"""Presence from the best box and the gist together (Murphy, Torralba, Eaton and Freeman, section 4)."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Bools, Floats
from scenewise.errors import InputError
from scenewise.learn.linear import fit_logistic, log_odds
from scenewise.logistic import expit

_SUREST = 1e-3  # a class with no box has a score of 0, which is weak evidence and must not have infinite odds
_FEWEST_ABSENT = 5
_UNCHANGED = np.array([1.0, 0.0, 0.0])
_COMMON_PRECISION = np.array([0.3, 0.3, 0.1])
_CLASS_PRECISION = np.array([10.0, 10.0, 1.0])


@dataclass(frozen=True, eq=False)
class Stacker:
    """For each class, the `weights` (classes, 3) of its best score's log odds, of the gist's log odds, and of 1."""

    weights: Floats

    def probabilities(self, local: Floats, scene: Floats | None) -> Floats:
        """Return P(present) from best scores and log P(present | gist), all of shape (classes,) or (images, classes).

        `scene` can be None only if it was in fitting.
        """
        if scene is None and self.weights[:, 1].any():
            raise InputError("this presence model was fitted with the gist, and needs it")
        return np.asarray(expit((_inputs(local, scene) * self.weights).sum(axis=-1)))


def fit_stacker(local: Floats, scene: Floats | None, present: Floats | Bools) -> Stacker:
    """Fit `present` from `best_scores` and log P(present | gist), each (images, classes), on held-out images.

    Without `scene` this is the paper's P(O | L). The fit common to all classes is the prior of each class's own. Only
    images without a class can teach what its absence looks like; where they are too few, presence is the best score.
    """
    inputs = _inputs(local, scene)
    common = fit_logistic(inputs.reshape(-1, 3), present.ravel(), _UNCHANGED, _COMMON_PRECISION)
    own = [
        fit_logistic(inputs[:, i], truth, common, _CLASS_PRECISION) if sum(truth == 0) >= _FEWEST_ABSENT else _UNCHANGED
        for i, truth in enumerate(present.T)
    ]
    return Stacker(np.reshape(own, (-1, 3)))


def _inputs(local: Floats, scene: Floats | None) -> Floats:
    def odds(p: Floats) -> Floats:
        # Squeezed and not clipped, so that the order of the scores is kept.
        return log_odds(_SUREST + (1 - 2 * _SUREST) * np.clip(p, 0, 1))

    expected = np.zeros(local.shape) if scene is None else odds(np.exp(scene))
    return np.stack([odds(local), expected, np.ones(local.shape)], axis=-1)
