"""Whether a scene is like those that context was learned from. Elsewhere the experts would only be guessing."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats
from scenewise.context.base import Scenes

_MOST_REMEMBERED = 2000
_STRANGEST = 0.01


@dataclass(frozen=True, eq=False)
class Familiarity:
    """Training gists at unit length, and the cosine with its nearest that a familiar scene has at `least`."""

    directions: Floats
    least: float

    def knows(self, gist: Floats) -> bool:
        return bool((self.directions @ _unit(gist)).max() >= self.least)


def fit_familiarity(scenes: Scenes) -> Familiarity:
    """Set the bar where one training scene in a hundred would fail it, were its own near-duplicates left out."""
    kept = np.unique(np.linspace(0, len(scenes.gists) - 1, _MOST_REMEMBERED).astype(int))
    directions, groups = _unit(scenes.gists[kept]), scenes.groups[kept]
    nearest = np.where(groups[:, None] == groups, -1, directions @ directions.T).max(axis=1)
    return Familiarity(directions, float(np.quantile(nearest, _STRANGEST)))


def _unit(gists: Floats) -> Floats:
    return np.asarray(gists / (np.linalg.norm(gists, axis=-1, keepdims=True) + 1e-12), dtype=np.float32)
