"""Whether a frame shows any known place, by its likeness to the nearest training frame."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Bools, Floats, Ints
from scenewise.learn.linear import fit_logistic
from scenewise.logistic import log_expit
from scenewise.places.stretches import thinned

_MOST_REMEMBERED = 2000  # images, each with its copies
_PRIOR, _PRECISION = np.array([-10.0, 0.0]), np.array([0.02, 0.1])
_MIDDLE = 0.5  # the cosine at which the odds are even, if no image can say
_BORDER = 3  # frames of a walk that still show the place before or after


@dataclass(frozen=True, eq=False)
class Novelty:
    """Unit-length training gists, and the log odds of "unknown" as a line in the cosine with the nearest."""

    remembered: Floats
    slope: float
    offset: float

    def log_probabilities(self, x: Floats) -> Floats:
        """Return log P(known) and log P(unknown), were they equally common, shape (..., 2)."""
        return self.at_cosine((x @ self.remembered.T).max(axis=-1))

    def at_cosine(self, cosine: Floats) -> Floats:
        return np.asarray(log_expit(np.multiply.outer(self.slope * (cosine - _MIDDLE) + self.offset, [-1.0, 1.0])))


def fit_novelty(gists: Floats, labels: Ints, groups: Ints, walked: bool) -> tuple[Novelty, Floats, Bools]:
    """Fit to gists of shape (copies, images, dimensions), by letting each image play both parts.

    It is known with only its group forgotten, and unknown with its whole place forgotten. Also return the log
    probabilities in both parts, shape (2, copies, images, 2), and which images could play both.
    """
    kept = thinned(labels, _MOST_REMEMBERED)
    remembered = np.vstack(tuple(gists[:, kept]))
    cosines, fair = np.zeros((2, *gists.shape[:2])), np.zeros(len(labels), dtype=bool)
    sums, sizes = np.zeros((labels.max() + 1, gists.shape[2])), np.bincount(labels)
    np.add.at(sums, labels, gists.mean(axis=0))
    # Gists are centred, so known places point away from each other as a new one would not, above all if they are few.
    centres = ((sums.sum(axis=0) - sums) / (len(labels) - sizes)[:, None]).astype(np.float32)
    for block in np.array_split(np.arange(len(labels)), len(labels) // 256 + 1):
        same, apart = labels[block, None] == labels[kept], groups[block, None] != groups[kept]
        strangers = ~same & apart & (np.abs(block[:, None] - kept) > _BORDER * walked)
        products = gists[:, block] @ remembered.T
        recentred = _recentred(products, gists[:, block], remembered, centres[labels[block]])
        for part, (likeness, allowed) in enumerate([(products, apart), (recentred, strangers)]):
            cosines[part][:, block] = np.where(np.tile(allowed, len(gists)), likeness, -1).max(axis=2)
        fair[block] = (same & apart).any(axis=1) & strangers.any(axis=1)
    x = cosines[:, :, fair].ravel() - _MIDDLE
    unknown = np.arange(len(x)) >= len(x) // 2
    slope, offset = fit_logistic(np.column_stack([x, np.ones(len(x))]), unknown, _PRIOR, _PRECISION)
    novelty = Novelty(remembered, min(float(slope), 0.0), float(offset))
    return novelty, novelty.at_cosine(cosines), fair


def _recentred(products: Floats, x: Floats, y: Floats, centres: Floats) -> Floats:
    """Return the cosines of x (copies, n, d) and y (m, d) about each x's centre (n, d), from their dot `products`."""
    square, with_x, with_y = (centres**2).sum(axis=1)[:, None], (x * centres).sum(axis=2)[..., None], centres @ y.T
    lengths = (1 - 2 * with_x + square) * (1 - 2 * with_y + square)
    return np.asarray((products - with_x - with_y + square) / np.sqrt(np.maximum(lengths, 1e-6)))
