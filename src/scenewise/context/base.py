"""What an expert is, and what it learns from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, runtime_checkable

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.boxes import areas, centres
from scenewise.dataset import Dataset
from scenewise.detections import Detections, Moment, best_scores
from scenewise.io.spool import Kept


@dataclass(frozen=True, eq=False)
class Observation:
    """An image as the experts see it: its size, its gist, and the candidates with the detector's own scores.

    `tokens` (rows, columns, channels) describe a grid over the image, where an expert needs that. `others` are another
    tool's boxes of classes that nobody labelled. The `moment`'s boxes have the candidates' classes.
    """

    width: int
    height: int
    gist: Floats
    candidates: Detections
    tokens: Kept = field(default_factory=lambda: np.zeros((0, 0, 0), np.int8))
    others: Detections | None = None
    moment: Moment = field(default_factory=Moment)

    def sightings(self) -> Floats:
        """Return the root of each class's best score, the labelled classes first."""
        best: Floats = np.concatenate([best_scores(one) for one in (self.candidates, self.others) if one is not None])
        return np.sqrt(best)


@dataclass(frozen=True, eq=False)
class Scenes:
    """Labelled images, with their `gists` (images, dimensions) and `groups` of near-duplicates.

    `tokens` and `sightings` are each image's, as in an `Observation`, or empty where no expert needs them. `candidates`
    are by position, for the images that the detector had not seen.
    """

    dataset: Dataset
    gists: Floats
    groups: Ints
    tokens: Sequence[Kept] = ()
    sightings: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    candidates: Mapping[int, Detections] = field(default_factory=dict)

    def without(self, positions: Ints) -> "Scenes":
        kept = np.setdiff1d(np.arange(len(self.dataset)), positions)
        dataset = replace(self.dataset, samples=tuple(self.dataset.samples[i] for i in kept))
        tokens = [self.tokens[i] for i in kept] if self.tokens else ()
        sightings = self.sightings[kept] if len(self.sightings) else self.sightings
        candidates = {new: self.candidates[old] for new, old in enumerate(kept.tolist()) if old in self.candidates}
        return Scenes(dataset, self.gists[kept], self.groups[kept], tokens, sightings, candidates)


class Expert(Protocol):
    """A frozen dataclass, so that the model file can hold it."""

    def evidence(self, seen: Observation) -> Floats:
        """Return log evidence for each candidate, shape (candidates, cues). Fusion learns each cue's exponent."""


@runtime_checkable
class PresenceModel(Expert, Protocol):
    """An expert that knows which classes a gist expects."""

    def log_probabilities(self, gist: Floats) -> Floats:
        """Return log P(present | gist) for each class."""


@runtime_checkable
class LocationPrior(Expert, Protocol):
    """An expert that knows at what height and size a gist expects each class."""

    def log_densities(self, gist: Floats, class_id: int, places: Floats) -> Floats:
        """Return log p(y | gist) and log p(s | gist), shape (n, 2), at the `placement`s (n, 2) of a class's boxes."""


def placement(xyxy: Floats, width: int, height: int) -> Floats:
    """Return each box's height in the image (0 at the top, 1 at the bottom) and its log scale, shape (n, 2)."""
    return np.column_stack([centres(xyxy)[:, 1] / height, np.log(areas(xyxy) / (width * height) + 1e-12) / 2])
