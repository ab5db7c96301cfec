"""What an expert is, and what it learns from."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.boxes import areas, centres
from scenewise.dataset import Dataset
from scenewise.detections import Detections


@dataclass(frozen=True, eq=False)
class Observation:
    """An image as the experts see it: its size, its gist, and the candidates with the detector's own scores."""

    width: int
    height: int
    gist: Floats
    candidates: Detections


@dataclass(frozen=True, eq=False)
class Scenes:
    """Labelled images, with their `gists` (images, dimensions) and `groups` of near-duplicates."""

    dataset: Dataset
    gists: Floats
    groups: Ints


class Expert(Protocol):
    """A frozen dataclass, so that the model file can hold it."""

    def evidence(self, seen: Observation) -> Floats:
        """Return log evidence for each candidate, shape (candidates, cues). Fusion learns each cue's exponent."""


def placement(xyxy: Floats, width: int, height: int) -> Floats:
    """Return each box's height in the image (0 at the top, 1 at the bottom) and its log scale, shape (n, 2)."""
    return np.column_stack([centres(xyxy)[:, 1] / height, np.log(areas(xyxy) / (width * height) + 1e-12) / 2])
