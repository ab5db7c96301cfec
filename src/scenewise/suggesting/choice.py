"""Which images to label next: those that the model is unsure of, and that are unlike each other."""

from functools import cache

import numpy as np
from scipy.spatial.distance import cdist

from scenewise.arrays import Floats, Ints
from scenewise.detect.student.detector import Student
from scenewise.features.backbone import Backbone
from scenewise.features.frame import Frame
from scenewise.features.gist import Gist, gist_of
from scenewise.gists import named_gist
from scenewise.model import Model

DIMENSIONS = 128
_LEAST_DOUBT = 0.1  # a model that finds nothing may have missed something
_SAMPLE, _PICKS_FROM_A_SAMPLE = 1500, 100


def appraise(model: Model, frame: Frame) -> tuple[float, Floats]:
    """Return how unsure the model is of an image, and its gist as 128 float32 values.

    Scores are probabilities, so the uncertainty is the number of boxes that are expected to be wrongly kept or dropped
    at one half. The gist is the detector's backbone's, which its pass has computed, or else the Gabor gist. A fixed
    random projection shortens it, which keeps distances to within about a tenth.
    """
    scores = model.decide(frame, model.propose(frame, cascade=False), 0.0, context=True).scores
    own = getattr(model.detector, "backbone", model.detector)
    gist = gist_of(own if isinstance(own, Backbone | Student) else _classical_gist(), frame)
    return float(np.minimum(scores, 1 - scores).sum()), gist.astype(np.float32) @ _projection(len(gist))


def choose(uncertainty: Floats, gists: Floats, n: int, known: Floats | None = None) -> Ints:
    """Return the positions of `n` images, or of all if there are fewer, the most valuable first.

    Each brings the other images nearest to one that is chosen, or among the `known` gists of labelled ones, and those
    that the model is unsure of count more. Taking the farthest image would pick oddities, and lose to chance.
    `gists` has shape (images, dimensions). A large set is judged by random samples, so memory is linear in the images.
    """
    weights, rng = np.log1p(uncertainty) + _LEAST_DOUBT, np.random.default_rng(0)
    known, chosen = gists[:0] if known is None else known, list[int]()
    while len(chosen) < min(n, len(gists)):
        rest = np.setdiff1d(np.arange(len(gists)), chosen)
        some = np.sort(rng.permutation(rest)[:_SAMPLE])
        apart, taken = cdist(gists[some], gists[some]), np.vstack([known, gists[chosen]])
        nearest = np.full(len(some), np.inf if len(taken) else apart.max())
        for start in range(0, len(taken), _SAMPLE):
            nearest = np.minimum(nearest, cdist(gists[some], taken[start : start + _SAMPLE]).min(axis=1))
        picks: list[int] = []
        for _ in range(min(n - len(chosen), len(some), _PICKS_FROM_A_SAMPLE)):
            worth = (nearest - apart).clip(0) @ weights[some]
            worth[picks] = -1
            picks.append(int(worth.argmax()))
            nearest = np.minimum(nearest, apart[picks[-1]])
        chosen += some[picks].tolist()
    return np.array(chosen, dtype=np.int64)


@cache
def _classical_gist() -> Gist:
    return named_gist("gabor", None)


@cache
def _projection(length: int) -> Floats:
    return np.random.default_rng(0).normal(0, DIMENSIONS**-0.5, (length, DIMENSIONS)).astype(np.float32)
