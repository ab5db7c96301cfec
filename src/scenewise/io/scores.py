"""Another tool's file of detections, opened so that its scores, and nothing else, can be changed."""

import os
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.detections import NEIGHBOURS, Detections, Moment
from scenewise.errors import InputError
from scenewise.io.box_files.folder import check_folder, write_folder
from scenewise.io.box_files.reading import read_results
from scenewise.io.clips import Item, as_items, camera_in
from scenewise.io.compact import Numbering, OnDemand, shared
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
    """The images of a file that have boxes, the `classes` that their detections share, and notes for the user.

    The boxes are held once, as arrays, and each image is made from those when it is asked for.
    """

    images: Sequence[ScoredImage]
    classes: tuple[str, ...]
    notes: tuple[str, ...]
    results: Results

    def write(self, output: str | os.PathLike[str], scores: Iterable[Floats | None]) -> None:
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
                file.writelines([content] if isinstance(content, bytes) else content)

    def check_output(self, output: str | os.PathLike[str], inputs: Iterable[Path]) -> None:
        """Raise now, before long work, if `write` cannot write there, or would replace one of the `inputs`."""
        inputs = chain(inputs, self.results.sources)
        if self.results.folder:
            check_folder(output, inputs)
        else:
            check_outputs([output], inputs)


def open_scores(
    path: str | os.PathLike[str],
    inputs: Inputs | None,
    category_names: Mapping[str, str],
    classes: Sequence[str] = (),
    *,
    moments: bool = True,
) -> ScoreFile:
    """Read detections and find their images among `inputs`, which is None if no pixels are needed.

    `category_names` gives class names by category id, for a file that does not name its classes. Failing that, a MOT
    file's one class is chosen among `classes`. Frames that the inputs pass over are left as they are. Without
    `moments` the images' own are blank, which saves time.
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
    items, passed_over = (inputs.items, inputs.passed_over) if inputs else ((), ())
    at_hand = (positions >= 0) & (positions < len(items))
    order, ends = np.argsort(results.image_of, kind="stable"), np.zeros(len(results.images) + 1, np.int64)
    np.cumsum(np.bincount(results.image_of, minlength=len(results.images)), out=ends[1:])
    chosen = np.flatnonzero((np.diff(ends) > 0) & ~((positions >= len(items)) & (positions < len(items + passed_over))))
    if any(split_frame_name(item.location) for item in items):  # so that a video is decoded in one pass
        starts = (split_frame_name(items[positions[index]].location) if at_hand[index] else None for index in chosen)
        chosen = chosen[_in_order(start or ("", 0) for start in starts)]

    def boxes(index: int) -> Detections:
        return found[order[ends[index] : ends[index + 1]]] if index >= 0 else found[:0]

    moment_of: Callable[[int], Moment] = lambda _: Moment()  # noqa: E731
    if moments:
        frames, places = (items, np.where(at_hand, positions, -1)) if inputs else _own_items(results)
        moment_of = _moments(frames, places, results.complete, boxes)

    def image(position: int) -> ScoredImage:
        index = int(chosen[position])
        file, rows = items[positions[index]].path if at_hand[index] else None, order[ends[index] : ends[index + 1]]
        return ScoredImage(str(results.images[index]), file, *results.sizes[index], found[rows], rows, moment_of(index))

    images = OnDemand(len(chosen), image)
    if not images:
        notes.append(f"{path} holds no boxes" + (" in the chosen frames" if len(found) else ""))
    if inputs is not None and (absent := [str(results.images[index]) for index in chosen[~at_hand[chosen]]]):
        notes.append(counted("images with boxes that are not among the inputs", absent))
    if not results.names and results.categories != (UNNAMED,):
        notes += _assumptions([str(key) for key in results.categories], category_names)
    return ScoreFile(images, found.classes, tuple(notes), results)


def _join(results: Results, inputs: Inputs | None) -> tuple[Ints, list[str]]:
    """Return each image's position among the inputs' samples, or -1."""
    if inputs is None or not len(results.scores):
        return np.full(len(results.images), -1), []
    positions, notes = join_images(results, inputs.samples(), strict=True)
    if np.all(positions < 0):
        raise InputError(
            f"none of its {len(positions)} images is among the inputs: the predictions have "
            f"{examples(results.images)}; the inputs have {examples(item.name for item in inputs.items)}"
            + ("" if results.named else ". For image ids, give the label file that defines them as the input")
        )
    return positions, notes


def _placed(results: Results, positions: Ints, inputs: Inputs | None) -> Results:
    """Return the boxes in pixels of the images at hand, with those images' sizes. An unreadable one is named later."""
    items, sizes = inputs.items if inputs else (), list(results.sizes)
    for index in np.flatnonzero(np.bincount(results.image_of)):
        if 0 <= positions[index] < len(items) and (results.fractions or not all(sizes[index])):
            with suppress(InputError):
                sizes[index] = image_size(items[positions[index]].path)
    placed = results.placed(sizes)
    return replace(placed, sizes=shared(sizes)) if results.fractions else placed


def _own_items(results: Results) -> tuple[Sequence[Item], Ints]:
    """Return the frames as the file alone tells of them, and the position among those of each of its images."""
    if results.named or not results.frames:
        return as_items((str(key), Path(str(key))) for key in results.images), np.arange(len(results.images))
    listed = np.array([number for _, number in results.frames])
    near = np.unique(listed[:, None] + np.arange(-NEIGHBOURS, NEIGHBOURS + 1))
    numbers = near[(near >= 1) & (near <= listed.max())]
    items = OnDemand(len(numbers), lambda k: Item(str(numbers[k]), str(numbers[k]), int(numbers[k])))
    return items, np.searchsorted(numbers, listed)


def _in_order(frames: Iterable[tuple[str, int]]) -> Ints:
    """Return the order that sorts frames by their clip's name and then by their number."""
    clips, numbers = Numbering[str](), array("q")
    for clip, number in frames:
        clips.append(clip)
        numbers.append(number)
    ranks = {clip: rank for rank, clip in enumerate(sorted(clips.distinct))}
    return np.lexsort((np.asarray(numbers), clips.through(ranks[clip] for clip in clips.distinct)))


def _moments(
    items: Sequence[Item], places: Ints, complete: bool, boxes: Callable[[int], Detections]
) -> Callable[[int], Moment]:
    """Return what gives each image's moment. `places` has its position among the items, or -1.

    A frame with no boxes counts as empty, unless the file lists the frames that were tried and lacks it.
    """
    owners = np.full(len(items), -1)
    owners[places[places >= 0]] = np.flatnonzero(places >= 0)
    clips = Numbering(item.source for item in items).numbers
    walk = np.lexsort((np.fromiter((item.frame for item in items), np.int64), clips))
    walk = walk[owners[walk] >= 0] if complete else walk
    steps = np.zeros(len(items), np.int64)
    steps[walk] = np.arange(len(walk))

    def moment(index: int) -> Moment:
        if (place := places[index]) < 0:
            return Moment()
        step = steps[place]
        sides = walk[max(step - NEIGHBOURS, 0) : step][::-1], walk[step + 1 : step + 1 + NEIGHBOURS]
        before, after = (tuple(map(boxes, owners[side[clips[side] == clips[place]]])) for side in sides)
        return Moment(camera_in(items[place].placed_name), before, after)

    return moment


def _assumptions(keys: Sequence[str], category_names: Mapping[str, str]) -> list[str]:
    notes = []
    if meanings := [f"{key} is {category_names[key]}" for key in keys if key in category_names]:
        notes.append(f"the predictions do not name their classes, so as in training {examples(meanings)}")
    if unknown := [key for key in keys if key not in category_names]:
        notes.append(counted(UNSEEN, unknown))
    return notes
