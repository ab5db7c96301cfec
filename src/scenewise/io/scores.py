"""Another tool's file of detections, opened so that its scores, and nothing else, can be changed."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.detections import Detections
from scenewise.errors import InputError
from scenewise.io.coco import rows_of_each
from scenewise.io.inputs import Inputs
from scenewise.io.join import join_images
from scenewise.io.names import counted, examples
from scenewise.io.output import whole_file
from scenewise.io.predictions import read_results
from scenewise.io.results import Results, check_scores
from scenewise.io.text import at


@dataclass(frozen=True, eq=False)
class ScoredImage:
    """One image's boxes, in file order, and `rows`, their positions among all the boxes of the file.

    `name` is the file's own name or id for the image. `path` is None if the image is not among the inputs. `width`
    and `height` are as the file states them, or 0.
    """

    name: str
    path: Path | None
    width: int
    height: int
    detections: Detections
    rows: Ints


@dataclass(frozen=True, eq=False)
class ScoreFile:
    """The images of a file that have boxes, the `classes` that their detections share, and notes for the user."""

    images: tuple[ScoredImage, ...]
    classes: tuple[str, ...]
    notes: tuple[str, ...]
    results: Results

    def write(self, output: str | os.PathLike[str], scores: Sequence[Floats | None]) -> None:
        """Write the file, whole or not at all, with new scores for each of `images`; None keeps the old ones."""
        changed = self.results.scores.copy()
        for image, new in zip(self.images, scores, strict=True):
            if new is not None:
                changed[image.rows] = image.detections.with_scores(new).scores
        content = self.results.with_scores(changed)
        with whole_file(output) as file:
            file.write(content)


def open_scores(path: str | os.PathLike[str], inputs: Inputs | None, category_names: Mapping[str, str]) -> ScoreFile:
    """Read detections and find their images among `inputs`, which is None if no pixels are needed.

    `category_names` gives class names by category id, for a file that does not name its classes.
    """
    results = read_results(path)
    own_rows = rows_of_each(results.image_of, len(results.images))
    with at(path):
        check_scores(results.scores)
        paths, notes = _paths(results, inputs)
    found = results.detections(results.category_names(category_names))
    images = tuple(
        ScoredImage(str(key), file, *size, found[rows], rows)
        for key, file, size, rows in zip(results.images, paths, results.sizes, own_rows, strict=True)
        if len(rows)
    )
    if not images:
        notes.append(f"{path} holds no boxes")
    if inputs is not None and (absent := [image.name for image in images if image.path is None]):
        notes.append(counted("images with boxes that are not among the inputs", absent))
    if not results.names:
        notes += _assumptions([str(key) for key in results.categories], category_names)
    return ScoreFile(images, found.classes, tuple(notes), results)


def _paths(results: Results, inputs: Inputs | None) -> tuple[list[Path | None], list[str]]:
    if inputs is None or not len(results.scores):
        return [None] * len(results.images), []
    samples = inputs.samples()
    positions, notes = join_images(results, samples, strict=True)
    if np.all(positions < 0):
        raise InputError(
            f"none of its {len(positions)} images is among the inputs: the predictions have "
            f"{examples(results.images)}; the inputs have {examples(name for name, _ in inputs.files)}"
            + ("" if results.named else ". For image ids, give the label file that defines them as the input")
        )
    return [samples[position].path if position >= 0 else None for position in positions], notes


def _assumptions(keys: Sequence[str], category_names: Mapping[str, str]) -> list[str]:
    notes = []
    if meanings := [f"{key} is {category_names[key]}" for key in keys if key in category_names]:
        notes.append(f"the predictions do not name their classes, so as in training {examples(meanings)}")
    if unknown := [key for key in keys if key not in category_names]:
        notes.append(counted("category ids that the model has not seen", unknown))
    return notes
