"""Detections in every format: written through one table, and joined to labels when read."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scenewise.arrays import Bools, Ints
from scenewise.dataset import Dataset
from scenewise.detections import Detections, ImageResult
from scenewise.errors import InputError
from scenewise.io.box_files import coco, csv, megadetector, mot, voc, yolo
from scenewise.io.box_files.folder import check_folder, check_names
from scenewise.io.box_files.reading import read_results
from scenewise.io.box_files.run import Ids, Run
from scenewise.io.clips import Item, passed_over
from scenewise.io.coco import rows_of_each
from scenewise.io.join import Joined, classes_by_name, join_images, names_by_id
from scenewise.io.names import counted, examples
from scenewise.io.output import check_outputs
from scenewise.io.results import Results, check_scores
from scenewise.io.text import at

ABSENT = "labelled images absent from the predictions, taken to have no detections"


@dataclass(frozen=True, eq=False)
class JoinedPredictions:
    """One `Detections` for each sample of a data set, in its order, and notes on what did not join.

    `category_names` gives the detector's class names by category id, as text. `listed` is false for a sample that the
    file's list of images leaves out, and true for all where there is no such list.
    """

    detections: list[Detections]
    notes: tuple[str, ...]
    category_names: dict[str, str]
    listed: Bools
    named: bool = True
    """Whether the file names its classes, or has only the one; otherwise its ids were taken for the labels'."""


class Writer(NamedTuple):
    """How a format is written. One with a `suffix` is a folder with such a file for each image."""

    write: Callable[[str | os.PathLike[str], Run], None]
    suffix: str = ""


WRITERS = {
    "coco": Writer(coco.write),
    "coco-results": Writer(coco.write_bare),
    "yolo": Writer(yolo.write, ".txt"),
    "voc": Writer(voc.write, ".xml"),
    "csv": Writer(csv.write),
    "mot": Writer(mot.write),
    "megadetector": Writer(megadetector.write),
}


def write_detections(
    path: str | os.PathLike[str],
    form: str | None,
    classes: Sequence[str],
    results: Iterable[ImageResult],
    failures: Mapping[str, str] | None = None,
    ids: Ids | None = None,
) -> None:
    """Write the results as they come, whole or not at all. With no `form`, a `.csv` is CSV and all else is COCO.

    `failures` has a message by image name, and is read after the last result. `ids` are those of a results list.
    A video's frames must come together.
    """
    _writer(path, form).write(path, Run(classes, results, {} if failures is None else failures, ids or Ids()))


def check_detections_output(
    path: str | os.PathLike[str],
    form: str | None,
    items: Iterable[Item],
    inputs: Iterable[Path],
    others: Sequence[str | os.PathLike[str]] = (),
) -> None:
    """Raise now, before long work, if the items' detections or the run's `others` outputs cannot be written.

    No output may replace one of the `inputs`.
    """
    if not (suffix := _writer(path, form).suffix):
        check_outputs([path, *others], inputs)
        if form == "mot" and len(clips := dict.fromkeys(item.source for item in items)) > 1:
            raise InputError(f"a MOT file holds one video or folder, not {len(clips)} ({examples(clips)})")
        return
    sources, folder = list(map(os.fspath, inputs)), Path(path).resolve()  # a `Path` takes four times the room
    check_folder(path, map(Path, sources))
    check_outputs(others, sources)
    for other in others:
        if (place := Path(other).resolve()).is_relative_to(folder) or folder.is_relative_to(place):
            raise InputError(f"{other} clashes with {path}, a folder that is replaced as a whole")
    check_names((item.name for item in items), suffix)


def _writer(path: str | os.PathLike[str], form: str | None) -> Writer:
    form = form or ("csv" if Path(path).suffix.lower() == ".csv" else "coco")
    if form not in WRITERS:
        raise InputError(f"there is no format {form!r}; the formats are {', '.join(WRITERS)}")
    return WRITERS[form]


def read_predictions(
    path: str | os.PathLike[str], dataset: Dataset, *, keep_unknown: bool = False
) -> JoinedPredictions:
    """Read detections in any format, and give each box to its labelled image and class.

    `keep_unknown` is for learning context: every box stays, over the detector's own classes, and the scores must lie
    between 0 and 1.
    """
    results = read_results(path)
    with at(path):
        if keep_unknown:
            check_scores(results.scores)
        samples, notes = _join_images(results, dataset, keep_unknown)
        results = results.placed(_sizes(results, samples, dataset)) if results.needs_sizes else results
        assumed, class_notes = ({}, []) if results.names else names_by_id(results, dataset)
    category_names = results.category_names(assumed)
    found, owners = results.detections(category_names), samples[results.image_of]
    if not keep_unknown:
        class_ids = classes_by_name(found.classes, dataset.classes)[0][found.class_ids]
        class_notes += _left_out(found[class_ids < 0], dataset)
        known = class_ids >= 0
        found = Detections(found.xyxy[known], found.scores[known], class_ids[known], dataset.classes)
        owners = owners[known]
    detections = [found[own] for own in rows_of_each(owners, len(dataset))]
    listed = np.isin(np.arange(len(dataset)), samples) | (not results.complete)
    empty = [] if len(results.scores) else [f"{path} holds no boxes"]
    return JoinedPredictions(
        detections,
        (*empty, *results.notes, *notes, *class_notes),
        category_names,
        listed,
        bool(results.names) or len(results.categories) < 2,
    )


def _join_images(results: Results, dataset: Dataset, learning: bool) -> Joined:
    """Return the position of each image's sample, or -1."""
    if not results.images:
        return np.zeros(0, dtype=np.int64), []
    samples, notes = join_images(results, (*dataset.samples, *passed_over(dataset)), strict=learning)
    if unmatched := [key for key, sample in zip(results.images, samples, strict=True) if sample < 0]:
        labelled = (sample.name if results.named or sample.id is None else sample.id for sample in dataset.samples)
        sides = f"the predictions have {examples(unmatched)}; the labels have {examples(labelled)}"
        if len(unmatched) == len(samples):
            raise InputError(f"none of its {len(samples)} images is among the labelled ones: {sides}")
        notes.append(f"predicted images that have no labels and are left out: {len(unmatched)} ({sides})")
    samples[samples >= len(dataset)] = -1
    if absent := [dataset.samples[index].name for index in np.setdiff1d(np.arange(len(dataset)), samples)]:
        notes.append(counted(ABSENT, absent))
    stated = zip(samples, results.sizes, strict=True)
    pairs = [
        (dataset.samples[index], size) for index, size in stated if index >= 0 and all(size) and not results.fractions
    ]
    if resized := [sample.name for sample, size in pairs if sample.width and size != (sample.width, sample.height)]:
        notes.append(counted("images whose size in the predictions is not the labelled one", resized))
    return samples, notes


def _sizes(results: Results, samples: Ints, dataset: Dataset) -> list[tuple[int, int]]:
    """Return each image's labelled size, or else the one that the file states."""
    sizes = list(results.sizes)
    for position in np.unique(results.image_of[samples[results.image_of] >= 0]):
        sample = dataset.samples[samples[position]]
        sizes[position] = (sample.width, sample.height) if sample.width else sizes[position]
        if results.fractions and not all(sizes[position]):
            raise InputError(f"its boxes are fractions, and the size of {sample.name} is unknown; add --images")
    return sizes


def _left_out(unknown: Detections, dataset: Dataset) -> list[str]:
    theirs = examples(name for name, _ in Counter(unknown.labels).most_common())
    sides = f"the predictions have {theirs}; the labels have {examples(dataset.classes)}"
    return [f"boxes of classes that the labels lack, which are left out: {len(unknown)} ({sides})"] if theirs else []
