"""Predictions as COCO JSON: written so that the file describes itself, and joined to labels when read."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from scenewise.boxes import sizes
from scenewise.dataset import Dataset
from scenewise.detections import Detections, ImageResult
from scenewise.errors import InputError
from scenewise.io import coco
from scenewise.io.join import Joined, classes_by_id, classes_by_name, images_by_id, images_by_name
from scenewise.io.names import class_name, clean_name, counted, examples
from scenewise.io.output import whole_file
from scenewise.io.text import at, read_json


@dataclass(frozen=True, eq=False)
class JoinedPredictions:
    """One `Detections` for each sample of a data set, in its order and over its classes, and what did not join."""

    detections: list[Detections]
    notes: tuple[str, ...] = ()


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
            images.append({"id": image_id, "file_name": result.name, **size})
            found = result.detections
            boxes = np.hstack([found.xyxy[:, :2], sizes(found.xyxy)]).round(3).tolist()
            for box, label, score in zip(boxes, found.labels, found.scores.tolist(), strict=True):
                count += 1
                keys = {"id": count, "image_id": image_id, "category_id": category_ids[label]}
                entry = {**keys, "bbox": box, "score": score, "area": round(box[2] * box[3], 3), "iscrowd": 0}
                file.write((b",\n" if count > 1 else b"\n") + json.dumps(entry).encode())
        file.write(f'],\n"images": {json.dumps(images)}}}\n'.encode())


def read_predictions(path: str | os.PathLike[str], dataset: Dataset) -> JoinedPredictions:
    """Read a COCO file with scores, or a bare results list, and give each box to its labelled image and class."""
    document = read_json(Path(path))
    with at(path):
        if isinstance(document, list):
            document = {"annotations": document}
        if not isinstance(document, dict) or "annotations" not in document:
            raise InputError("not a format scenewise reads as predictions: expected COCO annotations or results")
        rows = coco.entries(document["annotations"], "annotations")
        if rows and not any("score" in row for row in rows):
            raise InputError("its boxes have no 'score', so it holds labels rather than predictions")
        xyxy, scores = coco.edges(rows), coco.numbers(rows, "score")
        owners, image_notes = _join_images(document, rows, dataset)
        class_ids, class_notes = _join_classes(document, rows, dataset)
    own_rows = coco.rows_of_each(np.where(class_ids < 0, -1, owners), len(dataset))
    detections = [Detections(xyxy[own], scores[own], class_ids[own], dataset.classes) for own in own_rows]
    empty = [] if rows else [f"{path} holds no boxes"]
    return JoinedPredictions(detections, (*empty, *image_notes, *class_notes))


def _join_images(document: dict[str, Any], rows: coco.Entries, dataset: Dataset) -> Joined:
    """Return the position of each box's sample, or -1."""
    if document.get("images"):
        listed = coco.by_id(document["images"], "images")
    elif rows and all(row.get("file_name") for row in rows):  # as Ultralytics writes results; its ids can clash
        rows = [{"image_id": row["file_name"]} for row in rows]
        listed = {key: {"file_name": key} for key in _used(rows, "image_id")}
    else:
        listed = {key: {} for key in _used(rows, "image_id")}
    if not listed:
        return np.zeros(0, dtype=np.int64), []
    if all(image.get("file_name") for image in listed.values()):
        keys: Sequence[coco.Key] = [clean_name(image["file_name"]) for image in listed.values()]
        samples, notes = images_by_name([str(key) for key in keys], dataset.samples)
        labelled: Sequence[coco.Key] = [sample.name for sample in dataset.samples]
    else:
        keys = list(listed)
        samples, notes = images_by_id(keys, dataset.samples)
        labelled = [sample.name if sample.id is None else sample.id for sample in dataset.samples]
    if unmatched := [key for key, sample in zip(keys, samples, strict=True) if sample < 0]:
        sides = f"the predictions have {examples(unmatched)}; the labels have {examples(labelled)}"
        if len(unmatched) == len(keys):
            raise InputError(f"none of its {len(keys)} images is among the labelled ones: {sides}")
        notes.append(f"predicted images that have no labels and are left out: {len(unmatched)} ({sides})")
    if absent := [dataset.samples[index].name for index in np.setdiff1d(np.arange(len(dataset)), samples)]:
        notes.append(counted("labelled images absent from the predictions, taken to have no detections", absent))
    stated = zip(samples, map(coco.stated_size, listed.values()), strict=True)
    pairs = [(dataset.samples[index], size) for index, size in stated if index >= 0 and all(size)]
    if resized := [sample.name for sample, size in pairs if sample.width and size != (sample.width, sample.height)]:
        notes.append(counted("images whose size in the predictions is not the labelled one", resized))
    return samples[coco.positions(rows, "image_id", list(listed))], notes


def _join_classes(document: dict[str, Any], rows: coco.Entries, dataset: Dataset) -> Joined:
    """Return the position of each box's class, or -1."""
    listed = coco.by_id(document.get("categories") or [], "categories")
    if listed and all("name" in category for category in listed.values()):
        keys, names = list(listed), [class_name(category["name"]) for category in listed.values()]
        classes, notes = classes_by_name(names, dataset.classes)
    else:
        keys = _used(rows, "category_id")
        names = [f"id {key}" for key in keys]
        classes, notes = classes_by_id(keys, dataset)
    categories = coco.positions(rows, "category_id", keys)
    if unknown := Counter(categories[classes[categories] < 0].tolist()):
        theirs = examples(names[category] for category, _ in unknown.most_common())
        notes.append(
            f"boxes of classes that the labels lack, which are left out: {unknown.total()} "
            f"(the predictions have {theirs}; the labels have {examples(dataset.classes)})"
        )
    return classes[categories], notes


def _used(rows: coco.Entries, field: str) -> list[coco.Key]:
    return list(dict.fromkeys(map(coco.as_key, coco.column(rows, field, "annotation"))))
