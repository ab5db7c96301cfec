"""Another tool's file of detections, opened so that its scores, and nothing else, can be changed."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.detections import NEIGHBOURS, Detections, Moment
from scenewise.errors import InputError
from scenewise.io.box_files.folder import check_folder, write_folder
from scenewise.io.box_files.reading import read_results
from scenewise.io.clips import Item, as_items, in_clip_order, with_moments
from scenewise.io.coco import rows_of_each
from scenewise.io.images import image_size
from scenewise.io.inputs import Inputs
from scenewise.io.join import join_images, unnamed_class, unnamed_indexes
from scenewise.io.names import counted, examples
from scenewise.io.output import check_outputs, whole_file
from scenewise.io.results import UNNAMED, Folder, Results, check_scores
from scenewise.io.text import at
from scenewise.io.video import split_frame_name

UNSEEN = "category ids that the model has not seen"


@dataclass(frozen=True, eq=False)
class ScoredImage:
    """One image's boxes, in file order, and `rows`, their positions among all the boxes of the file.

    `name` is the file's own name or id for the image. `path` is None if the image is not among the inputs. `width`
    and `height` are as the file states them, or 0. `moment` has its camera, and the file's boxes in the frames around
    it.
    """

    name: str
    path: Path | None
    width: int
    height: int
    detections: Detections
    rows: Ints
    moment: Moment = field(default_factory=Moment)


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
        if isinstance(content, Folder):
            write_folder(output, content)
        else:
            with whole_file(output) as file:
                file.write(content)

    def check_output(self, output: str | os.PathLike[str], inputs: Iterable[Path]) -> None:
        """Raise now, before long work, if `write` cannot write there, or would replace one of the `inputs`."""
        inputs = [*inputs, *self.results.sources]
        if self.results.folder:
            check_folder(output, inputs)
        else:
            check_outputs([output], inputs)


def open_scores(
    path: str | os.PathLike[str], inputs: Inputs | None, category_names: Mapping[str, str], classes: Sequence[str] = ()
) -> ScoreFile:
    """Read detections and find their images among `inputs`, which is None if no pixels are needed.

    `category_names` gives class names by category id, for a file that does not name its classes. Failing that, a MOT
    file's one class is chosen among `classes`. Frames that the inputs pass over are left as they are.
    """
    results = read_results(path)
    with at(path):
        if not results.named and results.frames and os.path.isdir(path):  # noqa: PTH112, which never raises
            raise InputError("it is a folder of MOT files; rescore one file at a time")
        check_scores(results.scores)
        positions, notes = _join(results, inputs)
        results = _placed(results, positions, inputs) if results.needs_sizes else results
        notes[:0] = results.notes
        if results.indexes and not results.names and classes and "0" not in category_names:
            if not all(str(key) in classes for key in results.categories):
                raise unnamed_indexes(results.categories)
            category_names = {name: name for name in classes}
        if results.categories == (UNNAMED,) and UNNAMED not in category_names:
            category_names = {UNNAMED: unnamed_class(classes or ["person"])}
    found = results.detections(results.category_names(category_names))
    own_rows = rows_of_each(results.image_of, len(results.images))
    boxes = [found[rows] for rows in own_rows]
    items = inputs.items if inputs else ()
    places = {items[position]: index for index, position in enumerate(positions) if 0 <= position < len(items)}
    paths = {index: item.path for item, index in places.items()}
    frames, listed = (items, places) if inputs else _own_items(results)
    moments = _moments(frames, listed, results.complete, boxes, found[:0])
    passed_over = range(len(items), len(items) + len(inputs.passed_over) if inputs else 0)
    images = [
        ScoredImage(str(key), paths.get(index), *results.sizes[index], boxes[index], rows, moments.get(index, Moment()))
        for index, (key, rows) in enumerate(zip(results.images, own_rows, strict=True))
        if len(rows) and positions[index] not in passed_over
    ]
    images.sort(key=lambda image: split_frame_name(image.path) or ("", 0))  # so that a video is decoded in one pass
    if not images:
        notes.append(f"{path} holds no boxes" + (" in the chosen frames" if len(found) else ""))
    if inputs is not None and (absent := [image.name for image in images if image.path is None]):
        notes.append(counted("images with boxes that are not among the inputs", absent))
    if not results.names and results.categories != (UNNAMED,):
        notes += _assumptions([str(key) for key in results.categories], category_names)
    return ScoreFile(tuple(images), found.classes, tuple(notes), results)


def _join(results: Results, inputs: Inputs | None) -> tuple[list[int], list[str]]:
    """Return each image's position among the inputs' samples, or -1."""
    if inputs is None or not len(results.scores):
        return [-1] * len(results.images), []
    positions, notes = join_images(results, inputs.samples(), strict=True)
    if np.all(positions < 0):
        raise InputError(
            f"none of its {len(positions)} images is among the inputs: the predictions have "
            f"{examples(results.images)}; the inputs have {examples(item.name for item in inputs.items)}"
            + ("" if results.named else ". For image ids, give the label file that defines them as the input")
        )
    return positions.tolist(), notes


def _placed(results: Results, positions: Sequence[int], inputs: Inputs | None) -> Results:
    """Return the boxes in pixels of the images at hand, with those images' sizes. An unreadable one is named later."""
    items, sizes = inputs.items if inputs else (), list(results.sizes)
    for index in np.unique(results.image_of):
        if 0 <= positions[index] < len(items) and (results.fractions or not all(sizes[index])):
            with suppress(InputError):
                sizes[index] = image_size(items[positions[index]].path)
    placed = results.placed(sizes)
    return replace(placed, sizes=tuple(sizes)) if results.fractions else placed


def _own_items(results: Results) -> tuple[list[Item], dict[Item, int]]:
    """Return the frames as the file alone tells of them, and the position among its images of each that it lists."""
    if results.named or not results.frames:
        items = as_items((str(key), Path(str(key))) for key in results.images)
        return items, {item: index for index, item in enumerate(items)}
    listed = {number: index for index, (_, number) in enumerate(results.frames)}
    numbers = {number + step for number in listed for step in range(-NEIGHBOURS, NEIGHBOURS + 1)}
    items = [Item(str(number), Path(str(number)), number) for number in numbers if 1 <= number <= max(listed)]
    return items, {item: listed[item.frame] for item in items if item.frame in listed}


def _moments(
    items: Sequence[Item], places: Mapping[Item, int], complete: bool, boxes: Sequence[Detections], none: Detections
) -> dict[int, Moment]:
    """A frame with no boxes counts as empty, unless the file lists the frames that were tried and lacks it."""
    frames = in_clip_order(item for item in items if item in places or not complete)
    walk = with_moments(
        frames, lambda item: (item.source, item.placed_name, boxes[places[item]] if item in places else none)
    )
    return {places[item]: moment for item, moment in walk if item in places}


def _assumptions(keys: Sequence[str], category_names: Mapping[str, str]) -> list[str]:
    notes = []
    if meanings := [f"{key} is {category_names[key]}" for key in keys if key in category_names]:
        notes.append(f"the predictions do not name their classes, so as in training {examples(meanings)}")
    if unknown := [key for key in keys if key not in category_names]:
        notes.append(counted(UNSEEN, unknown))
    return notes
