"""What a detector is, and what its trainer is given and returns."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol, TypeAlias, runtime_checkable

from scenewise.arrays import Ints
from scenewise.dataset import Dataset, Labels
from scenewise.detections import Detections
from scenewise.features.frame import Frame, Shared
from scenewise.features.gist import Gist
from scenewise.focus import Focus
from scenewise.progress import Progress

Effort: TypeAlias = Literal["quick", "normal", "best"]
Recipe: TypeAlias = Literal["default", "paper"]


class Detector(Protocol):
    """A frozen dataclass, so that the model file can hold it. Threads share it."""

    def detect(self, frame: Frame, focus: Focus | None = None) -> Detections:
        """Return candidate boxes, weak ones too, with scores between 0 and 1 that need not be calibrated.

        It may leave out whatever is not in the `focus`.
        """


@runtime_checkable
class Frugal(Detector, Protocol):
    """A detector that a focus saves work, so that a cascade can pay."""

    def work(self, width: int, height: int, focus: Focus | None) -> float:
        """Return what `detect` costs, in milliseconds of one reference core: counted, and never timed."""


@dataclass(frozen=True, eq=False)
class Job:
    """What to learn from. Every image can be read, and every box lies inside it and has an area.

    Each of `folds` holds the positions of images that one extra detector must not see. `crops` says that the images
    are tight crops, which tell nothing about the sizes to search. `unlabelled` images are for a student.
    """

    dataset: Dataset
    folds: Sequence[Ints]
    crops: bool
    effort: Effort
    seed: int
    backbone: str | os.PathLike[str] | None
    progress: Progress
    recipe: Recipe = "default"
    unlabelled: Sequence[Path] = ()


@dataclass(frozen=True, eq=False)
class Trained:
    """A `detector` that learned from every image, and for each fold one that is `blind` to it.

    `free_gists` are those that share the detector's work, by name, and `shared` is that work by image position.
    `rehearsals` are the true boxes and a blind detector's candidates in scenes that were made from held-out crops.
    They serve to calibrate, since a bare crop offers almost no chance of a false alarm. `skipped` has a message for
    each unlabelled image that could not be read.
    """

    detector: Detector
    blind: Sequence[Detector]
    notes: tuple[str, ...] = ()
    free_gists: Mapping[str, Gist] = field(default_factory=dict)
    shared: Mapping[int, Shared] = field(default_factory=dict)
    rehearsals: Sequence[tuple[Labels, Detections]] = ()
    skipped: tuple[str, ...] = ()
