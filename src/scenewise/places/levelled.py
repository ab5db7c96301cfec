"""A gist on a common scale, so that one set of defaults serves every kind."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats
from scenewise.features.frame import Frame
from scenewise.features.gist import Gist, gist_of


@dataclass(frozen=True, eq=False)
class LevelledGist:
    """Another gist with each value standardised, and then brought to unit length, so that dot products are cosines."""

    gist: Gist
    mean: Floats
    spread: Floats

    def level(self, values: Floats) -> Floats:
        """Return the other gist's values, for one image or a row for each, on the common scale."""
        standard = (values - self.mean) / self.spread
        return np.asarray(standard / (np.linalg.norm(standard, axis=-1, keepdims=True) + 1e-6), dtype=np.float32)

    def describe(self, frame: Frame) -> Floats:
        return self.level(gist_of(self.gist, frame))


def fit_levelled(gist: Gist, values: Floats) -> LevelledGist:
    """Fit to a gist's values, shape (images, dimensions). One that barely varies is not blown up into noise."""
    spread = values.std(axis=0, dtype=np.float64)
    least = 1e-3 * float(spread.mean()) or 1.0
    return LevelledGist(gist, values.mean(axis=0, dtype=np.float64), np.maximum(spread, least))
