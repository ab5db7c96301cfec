"""A gist cut down to its first principal components, as in the papers."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats
from scenewise.features.frame import Frame
from scenewise.features.gist import Gist

DIMENSIONS = 80


@dataclass(frozen=True, eq=False)
class ReducedGist:
    """Another gist, less its `mean`, along orthonormal `axes` of shape (its dimensions, at most 80)."""

    gist: Gist
    mean: Floats
    axes: Floats

    def project(self, values: Floats) -> Floats:
        """Return the other gist's values, for one image or a row for each, in the kept dimensions."""
        return (values - self.mean) @ self.axes

    def describe(self, frame: Frame) -> Floats:
        return self.project(self.gist.describe(frame))


def fit_reduced(gist: Gist, values: Floats) -> ReducedGist:
    """Fit to a gist's values, shape (images, dimensions). Only axes that they vary along are kept, but at least one."""
    mean = values.mean(axis=0, dtype=np.float64)
    _, spreads, axes = np.linalg.svd(values - mean, full_matrices=False)
    kept = np.clip(np.sum(spreads > 1e-6 * spreads[0]), 1, DIMENSIONS)
    return ReducedGist(gist, mean.astype(np.float32), np.ascontiguousarray(axes[:kept].T, np.float32))
