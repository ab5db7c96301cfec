"""A trained model of scenes or places, and its tracker for live use."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from scenewise.errors import InputError
from scenewise.features.frame import Frame, ImageSource
from scenewise.features.gist import Gist, gist_of
from scenewise.io.archive import write_archive
from scenewise.io.places import whole_video_fault
from scenewise.learn.discriminant import Discriminant
from scenewise.parallel import in_parallel
from scenewise.parts import stored_kinds
from scenewise.places.belief import Belief
from scenewise.places.kernel import Kernel
from scenewise.places.labeller import Labeller
from scenewise.places.levelled import LevelledGist
from scenewise.places.novelty import Novelty
from scenewise.places.recognizer import Answers, Recognizer
from scenewise.places.route import Route


@dataclass(frozen=True)
class PlaceSummary:
    """What training saw. `columns` and `accuracies` are by question, "label" or "category".

    An accuracy is on held-out images: frame by frame, and for a walk then as a sequence.
    """

    images: int
    columns: dict[str, str]
    accuracies: dict[str, tuple[float, ...]]
    notes: tuple[str, ...]
    skipped: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class PlaceModel:
    """What `train_places` returns and `load` reads. Threads may share one, each with its own tracker."""

    gist: Gist
    recognizer: Recognizer
    summary: PlaceSummary

    @property
    def labels(self) -> tuple[str, ...]:
        """The known places, in the order of a belief's `probabilities`."""
        return self.recognizer.labels

    @property
    def categories(self) -> tuple[str, ...]:
        """The categories of place, if any were learned."""
        return self.recognizer.categories

    def names(self, question: str) -> tuple[str, ...]:
        """Return the answers to "label" or "category"."""
        return self.labels if question == "label" else self.categories

    def recognize(
        self, images: Iterable[ImageSource], *, sequence: bool | None = None, smooth: bool = True
    ) -> list[Belief]:
        """Return a belief for each of a list of files, PIL images or RGB arrays.

        In a `sequence` they are the frames of one clip, and each hears from all the others, or without `smooth` only
        from those before it. By default they are one if the model learned from a walk and they look like a walk.
        """
        is_one = images.ndim != 4 if isinstance(images, np.ndarray) else isinstance(images, str | bytes)
        if is_one or not isinstance(images, Iterable):
            raise InputError("recognize takes a list of images; for a single one, pass [image]")
        return self.recognizer.recognize(in_parallel(self.gist.describe, map(_frame, images)), sequence, smooth)

    def scene_of(self, belief: Belief) -> dict[str, float]:
        """Return the probability of each label and each category by name, as a scene graph takes it."""
        scene = dict(zip(self.labels, belief.probabilities.tolist(), strict=True))
        if belief.category_probabilities is not None:
            scene |= dict(zip(self.categories, belief.category_probabilities.tolist(), strict=True))
        return scene

    def tracker(self) -> "Tracker":
        """Return a tracker that follows one camera from a start that it does not know."""
        return Tracker(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file that needs nothing else, whole or not at all."""
        write_archive(path, self, place_kinds())


class Tracker:
    """The belief about one camera's place, from the frames so far. Its memory does not grow."""

    def __init__(self, model: PlaceModel) -> None:
        self._model = model
        self._answers: Answers | None = None

    def step(self, frame: Frame | ImageSource) -> Belief:
        """Take the next frame, and return the belief that it leads to."""
        recognizer, before = self._model.recognizer, self._answers
        gist = gist_of(self._model.gist, frame if isinstance(frame, Frame) else _frame(frame))
        self._answers = recognizer.step(before, gist)
        return recognizer.belief(self._answers, before is not None)

    def reset(self) -> None:
        """Forget the frames so far, as after a cut."""
        self._answers = None


def _frame(image: ImageSource) -> Frame:
    if isinstance(image, str | os.PathLike) and (fault := whole_video_fault(image)):
        raise InputError(fault)
    return Frame(image)


def place_kinds() -> dict[str, type]:
    """These names, and the fields of their classes, are the file format: see docs/model-file.md before a change."""
    return stored_kinds() | {
        "place-model": PlaceModel,
        "place-summary": PlaceSummary,
        "recognizer": Recognizer,
        "labeller": Labeller,
        "discriminant": Discriminant,
        "kernel": Kernel,
        "novelty": Novelty,
        "route": Route,
        "levelled-gist": LevelledGist,
    }
