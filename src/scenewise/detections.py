"""What a detector found in an image."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from scenewise.arrays import Bools, Floats, Ints
from scenewise.boxes import as_boxes
from scenewise.errors import InputError


@dataclass(frozen=True, eq=False, init=False)
class Detections:
    """Scored boxes in one image: `xyxy` (n, 4) in pixels, `scores` (n,), and `class_ids` (n,) into `classes`."""

    xyxy: Floats
    scores: Floats
    class_ids: Ints
    classes: tuple[str, ...]

    def __init__(self, xyxy: ArrayLike, scores: ArrayLike, class_ids: ArrayLike, classes: tuple[str, ...]) -> None:
        object.__setattr__(self, "xyxy", as_boxes(xyxy))
        object.__setattr__(self, "scores", np.asarray(scores, dtype=np.float64))
        object.__setattr__(self, "class_ids", np.asarray(class_ids, dtype=np.int64))
        object.__setattr__(self, "classes", tuple(classes))
        if self.scores.shape != (len(self),) or self.class_ids.shape != (len(self),):
            raise InputError(f"{len(self)} boxes need as many scores and classes")
        if not np.isfinite(self.scores).all():
            raise InputError("a score is not a finite number")
        if ((self.class_ids < 0) | (self.class_ids >= len(self.classes))).any():
            raise InputError(f"a class index is outside the {len(self.classes)} classes")

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, keep: Ints | Bools | slice) -> "Detections":
        """Return the boxes picked by a mask, an array of positions or a slice."""
        if (xyxy := self.xyxy[keep]).ndim != 2:
            raise InputError("boxes are picked by a mask, an array of positions or a slice")
        picked = object.__new__(Detections)  # a part of valid boxes is valid, and checking costs more than picking
        vars(picked).update(xyxy=xyxy, scores=self.scores[keep], class_ids=self.class_ids[keep], classes=self.classes)
        return picked

    @property
    def labels(self) -> list[str]:
        """The class name of each box."""
        return [self.classes[index] for index in self.class_ids]

    def with_scores(self, scores: Floats) -> "Detections":
        """Return the same boxes, in the same order, with other scores."""
        return replace(self, scores=scores)

    def best_first(self) -> "Detections":
        """Return the boxes by falling score; ties keep their order."""
        return self[np.argsort(-self.scores, kind="stable")]

    def to_supervision(self) -> Any:
        """Return a `supervision.Detections` with the class names in its `data`. Only this needs that package."""
        names = {"class_name": np.array(self.labels, dtype=str)}
        kind = import_module("supervision").Detections
        return kind(self.xyxy.copy(), confidence=self.scores.copy(), class_id=self.class_ids.copy(), data=names)


def best_scores(detections: Detections) -> Floats:
    """Return each class's best score, or 0 where it has no box, shape (classes,)."""
    best = np.zeros(len(detections.classes))
    np.maximum.at(best, detections.class_ids, detections.scores)
    return best


NEIGHBOURS = 4
"""How many frames on each side give evidence. Live use has only those before, and takes twice as many."""


@dataclass(frozen=True, eq=False)
class Moment:
    """Where a frame stands: its `camera`, and the detector's own boxes in the frames around it, nearest first.

    `scene` is a tracker's probability for each kind of scene by name, which the scene graph prefers to the gist's.
    """

    camera: str = ""
    before: tuple[Detections, ...] = ()
    after: tuple[Detections, ...] = ()
    scene: Mapping[str, float] | None = None


@dataclass(frozen=True, eq=False)
class ImageResult:
    """The detections in one image, whose `name` is its path relative to the input folder, with forward slashes.

    `presence` is the probability of each class, if that was asked for.
    """

    name: str
    width: int
    height: int
    detections: Detections
    presence: Floats | None = None
