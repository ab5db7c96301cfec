"""Predictions: written as COCO JSON that describes itself, and joined to labels when read."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from scenewise.arrays import Bools
from scenewise.boxes import sizes
from scenewise.dataset import Dataset
from scenewise.detections import Detections, ImageResult
from scenewise.errors import InputError
from scenewise.io import coco, coco_results, mot_results
from scenewise.io.clips import FrameResult, passed_over
from scenewise.io.join import Joined, classes_by_name, join_images, names_by_id
from scenewise.io.names import counted, examples
from scenewise.io.output import whole_file
from scenewise.io.results import Results, check_scores
from scenewise.io.text import at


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


def write_predictions(path: str | os.PathLike[str], classes: Sequence[str], results: Iterable[ImageResult]) -> None:
    """Write a COCO file with scores, whole or not at all. Boxes are written as they come."""
    category_ids = {name: key for key, name in enumerate(classes, 1)}
    images: list[dict[str, Any]] = []
    count = 0
    with whole_file(path) as file:
        categories = [{"id": key, "name": name} for name, key in category_ids.items()]
        file.write(f'{{"info": {{}},\n"categories": {json.dumps(categories)},\n"annotations": ['.encode())
        for image_id, result in enumerate(results, 1):
            size = {"width": int(result.width), "height": int(result.height)}
            item = result.item if isinstance(result, FrameResult) else None
            time = {"frame": item.frame, "seconds": item.seconds} if item and item.video else {}
            images.append({"id": image_id, "file_name": result.name, **size, **time})
            found = result.detections
            boxes = np.hstack([found.xyxy[:, :2], sizes(found.xyxy)]).round(3).tolist()
            for box, label, score in zip(boxes, found.labels, found.scores.tolist(), strict=True):
                count += 1
                keys = {"id": count, "image_id": image_id, "category_id": category_ids[label]}
                entry = {**keys, "bbox": box, "score": score, "area": round(box[2] * box[3], 3), "iscrowd": 0}
                file.write((b",\n" if count > 1 else b"\n") + json.dumps(entry).encode())
        file.write(f'],\n"images": {json.dumps(images)}}}\n'.encode())


def read_results(path: str | os.PathLike[str]) -> Results:
    """Return what a file of detections says. Evaluation, learning and rescoring all read through here."""
    return mot_results.read(Path(path)) if mot_results.is_mot(Path(path)) else coco_results.read(Path(path))


def read_predictions(
    path: str | os.PathLike[str], dataset: Dataset, *, keep_unknown: bool = False
) -> JoinedPredictions:
    """Read a COCO file with scores, a results list or a MOT file, and give each box to its labelled image and class.

    `keep_unknown` is for learning context: every box stays, over the detector's own classes, and the scores must lie
    between 0 and 1.
    """
    results = read_results(path)
    with at(path):
        if keep_unknown:
            check_scores(results.scores)
        samples, notes = _join_images(results, dataset, keep_unknown)
        assumed, class_notes = ({}, []) if results.names else names_by_id(results.categories, dataset)
    category_names = results.category_names(assumed)
    found, owners = results.detections(category_names), samples[results.image_of]
    if not keep_unknown:
        class_ids = classes_by_name(found.classes, dataset.classes)[0][found.class_ids]
        class_notes += _left_out(found[class_ids < 0], dataset)
        known = class_ids >= 0
        found = Detections(found.xyxy[known], found.scores[known], class_ids[known], dataset.classes)
        owners = owners[known]
    detections = [found[own] for own in coco.rows_of_each(owners, len(dataset))]
    listed = np.isin(np.arange(len(dataset)), samples) | (not results.complete)
    empty = [] if len(results.scores) else [f"{path} holds no boxes"]
    return JoinedPredictions(
        detections,
        (*empty, *notes, *class_notes),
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
        taken = "" if learning and results.complete else ", taken to have no detections"
        notes.append(counted(f"labelled images absent from the predictions{taken}", absent))
    stated = zip(samples, results.sizes, strict=True)
    pairs = [(dataset.samples[index], size) for index, size in stated if index >= 0 and all(size)]
    if resized := [sample.name for sample, size in pairs if sample.width and size != (sample.width, sample.height)]:
        notes.append(counted("images whose size in the predictions is not the labelled one", resized))
    return samples, notes


def _left_out(unknown: Detections, dataset: Dataset) -> list[str]:
    theirs = examples(name for name, _ in Counter(unknown.labels).most_common())
    sides = f"the predictions have {theirs}; the labels have {examples(dataset.classes)}"
    return [f"boxes of classes that the labels lack, which are left out: {len(unknown)} ({sides})"] if theirs else []
