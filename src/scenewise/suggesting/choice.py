"""Which images to label next: those that the model is unsure of, and that are unlike each other."""

from functools import cache

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.detect.student.detector import Student
from scenewise.features.backbone import Backbone
from scenewise.features.frame import Frame
from scenewise.features.gist import Gist, gist_of
from scenewise.gists import named_gist
from scenewise.model import Model

DIMENSIONS = 128
_LEAST_DOUBT = 0.1  # a model that finds nothing may have missed something
_BLOCK = 64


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

    Each has the greatest product of its uncertainty and its distance from the nearest image that is already chosen, or
    among the `known` gists of labelled ones. `gists` has shape (images, dimensions). Memory is linear in the images.
    """
    if not len(gists):
        return np.zeros(0, dtype=np.int64)
    centre = gists.mean(axis=0)  # so that the squares below do not cancel
    points = gists - centre
    lengths = np.einsum("ij,ij->i", points, points)

    def distances(to: Floats) -> Floats:
        squares = (np.square(to).sum(axis=1) - 2 * points @ to.T).min(axis=1) + lengths
        return np.asarray(np.sqrt(squares.clip(0)))

    nearest = np.full(len(points), np.inf)
    if known is not None:
        for start in range(0, len(known), _BLOCK):
            nearest = np.minimum(nearest, distances(known[start : start + _BLOCK] - centre))
    weights, chosen = uncertainty + _LEAST_DOUBT, list[int]()
    for _ in range(min(n, len(points))):
        worth = weights * nearest if np.isfinite(nearest[0]) else weights.copy()
        worth[chosen] = -1
        chosen.append(int(worth.argmax()))
        nearest = np.minimum(nearest, distances(points[chosen[-1:]]))
    return np.array(chosen, dtype=np.int64)


@cache
def _classical_gist() -> Gist:
    return named_gist("gabor", None)


@cache
def _projection(length: int) -> Floats:
    return np.random.default_rng(0).normal(0, DIMENSIONS**-0.5, (length, DIMENSIONS)).astype(np.float32)
