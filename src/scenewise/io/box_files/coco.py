"""Detections as COCO JSON: a file that describes itself, or a bare results list."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np

from scenewise.arrays import Ints
from scenewise.boxes import rounded, sizes
from scenewise.detections import Detections
from scenewise.errors import InputError
from scenewise.io import coco
from scenewise.io.box_files.json_text import spans_of, write_list
from scenewise.io.box_files.run import Run, video_item
from scenewise.io.box_files.splice import spliced
from scenewise.io.names import class_name, clean_name
from scenewise.io.output import whole_file
from scenewise.io.results import Results, frames_of, numbered
from scenewise.io.text import read_bytes


class _Box(msgspec.Struct, gc=False):
    bbox: tuple[float, float, float, float]
    score: float
    category_id: int | str
    image_id: int | str | None = None
    file_name: str | None = None
    category_name: str | None = None


class Document(msgspec.Struct):
    """The parts of a file that are read. A results list has only `annotations`."""

    annotations: list[_Box]
    images: Any = None
    categories: Any = None
    failures: Any = None


def decoded(path: Path) -> Document | None:
    """Return a file whose values have their usual types, parsed straight into them. For any other, see `converted`."""
    try:
        parsed = msgspec.json.decode(read_bytes(path), type=Document | list[_Box])
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return None
    return parsed if isinstance(parsed, Document) else Document(parsed)


def converted(parsed: object) -> Document:
    """Return any parsed JSON as a document, or say what is wrong with it."""
    rows, header = _rows(parsed), parsed if isinstance(parsed, dict) else {}
    if rows and not any("score" in row for row in rows):
        raise InputError("its boxes have no 'score', so it holds labels rather than predictions")
    values = coco.numbers(rows, "bbox", (4,)).tolist(), coco.numbers(rows, "score").tolist()
    boxes = [
        _Box(
            bbox,
            score,
            coco.as_key(category),
            None if row.get("image_id") is None else coco.as_key(row["image_id"]),
            *(str(row.get(field) or "") for field in ("file_name", "category_name")),
        )
        for row, bbox, score, category in zip(
            rows, *values, coco.column(rows, "category_id", "annotation"), strict=True
        )
    ]
    return Document(boxes, header.get("images"), header.get("categories"), header.get("failures"))


def read(path: Path, document: Document) -> Results:
    """Return what the file says."""
    rows = document.annotations
    boxes = np.fromiter(chain.from_iterable(map(attrgetter("bbox"), rows)), np.float64, 4 * len(rows)).reshape(-1, 4)
    scores = np.fromiter(map(attrgetter("score"), rows), np.float64, len(rows))
    if (negative := (boxes[:, 2:] < 0).any(axis=1)).any():
        raise InputError(f"annotation {negative.argmax() + 1} has a bbox with a negative width or height")
    images, image_of = _images(document)
    named = all(image.get("file_name") for image in images.values())
    names = _names(document)
    categories, category_of = _positions(rows, "category_id", list(names) or None)
    labels = tuple(clean_name(image["file_name"]) if named else key for key, image in images.items())
    failures = document.failures if isinstance(document.failures, list) else []
    return Results(
        np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]),
        scores,
        image_of=image_of,
        category_of=category_of,
        images=labels,
        sizes=tuple(map(coco.stated_size, images.values())),
        named=named,
        complete=bool(document.images),
        categories=tuple(categories),
        names={str(key): name for key, name in names.items()},
        with_scores=partial(spliced, path, partial(spans_of, "score", _rows), scores),
        frames=frames_of(labels),
        failed=tuple(clean_name(one.get("file_name")) for one in failures if isinstance(one, dict)),
    )


def write(path: str | os.PathLike[str], run: Run) -> None:
    """Write a file that describes itself. The images' entries wait on disk until the boxes are written."""
    categories = [{"id": key, "name": name} for key, name in enumerate(run.classes, 1)]
    with whole_file(path) as file, tempfile.TemporaryFile() as images:
        file.write(f'{{"info": {{}},\n"categories": {json.dumps(categories)},\n"annotations": '.encode())
        write_list(file, _annotations(run, images))
        file.write(b',\n"images": [')
        images.seek(0)
        shutil.copyfileobj(images, file)
        file.write(b"]")
        if run.failures:
            file.write(b',\n"failures": ')
            write_list(file, ({"file_name": name, "failure": why} for name, why in run.failures.items()))
        file.write(b"}\n")


def write_bare(path: str | os.PathLike[str], run: Run) -> None:
    """Write a results list, with the labels' ids where they are known. Each entry also has the names."""
    last = max((key for key in run.ids.classes.values() if isinstance(key, int)), default=0)
    new = [name for name in run.classes if name not in run.ids.classes]
    keys = {**run.ids.classes, **{name: key for key, name in enumerate(new, last + 1)}}
    entries = (
        {"image_id": run.ids.images.get(result.name, result.name), "category_id": keys[label], "bbox": box}
        | {"score": score, "file_name": result.name, "category_name": label}
        for result in run.results
        for label, box, score in _boxes(result.detections)
    )
    with whole_file(path) as file:
        write_list(file, entries)
        file.write(b"\n")


def _annotations(run: Run, images: IO[bytes]) -> Iterator[dict[str, Any]]:
    category_ids, count = {name: key for key, name in enumerate(run.classes, 1)}, 0
    for image_id, result in enumerate(run.results, 1):
        image = {"id": image_id, "file_name": result.name, "width": int(result.width), "height": int(result.height)}
        time = {"frame": item.frame, "seconds": item.seconds} if (item := video_item(result)) else {}
        images.write((b",\n" if image_id > 1 else b"\n") + json.dumps(image | time).encode())
        for label, box, score in _boxes(result.detections):
            count += 1
            keys = {"id": count, "image_id": image_id, "category_id": category_ids[label]}
            yield {**keys, "bbox": box, "score": score, "area": round(box[2] * box[3], 3), "iscrowd": 0}


def _boxes(found: Detections) -> Iterator[tuple[str, list[float], float]]:
    boxes = rounded(np.hstack([found.xyxy[:, :2], sizes(found.xyxy)]), 3).tolist()
    return zip(found.labels, boxes, found.scores.tolist(), strict=True)


def _rows(document: object) -> coco.Entries:
    if isinstance(document, list):
        return coco.entries(document, "annotations")
    if not isinstance(document, dict) or "annotations" not in document:
        raise InputError("not a format scenewise reads as predictions: expected COCO annotations or results")
    return coco.entries(document["annotations"], "annotations")


def _images(document: Document) -> tuple[dict[coco.Key, dict[str, Any]], Ints]:
    """Return the images by their keys, and each box's position among them."""
    rows = document.annotations
    if document.images:
        images = coco.by_id(document.images, "images")
        return images, _positions(rows, "image_id", list(images))[1]
    if rows and all(map(attrgetter("file_name"), rows)):  # as Ultralytics writes results; its ids can clash
        written, owners = numbered(list(map(attrgetter("file_name"), rows)))
        names, merged = numbered([clean_name(name) for name in written])
        return {name: {"file_name": name} for name in names}, merged[owners]
    keys, owners = _positions(rows, "image_id", None)
    return {key: {} for key in keys}, owners


def _positions(rows: list[_Box], field: str, declared: Sequence[coco.Key] | None) -> tuple[Sequence[coco.Key], Ints]:
    """Return the `declared` ids, or else those that are used, and where each annotation's stands among them."""
    written, owners = numbered(list(map(attrgetter(field), rows)))
    if None in written:
        raise InputError(f"annotation {(owners == written.index(None)).argmax() + 1} of {len(rows)} has no {field!r}")
    used = [coco.as_key(key) for key in written]
    places = {key: position for position, key in enumerate(declared or dict.fromkeys(used))}
    found = np.array([places.get(key, -1) for key in used], dtype=np.int64)[owners]
    if (found < 0).any():
        first = int(found.argmin())
        raise InputError(
            f"annotation {first + 1} has the {field} {used[owners[first]]!r}, which the file does not list"
        )
    return list(places), found


def _names(document: Document) -> dict[coco.Key, str]:
    """Return the name of every declared category, or nothing if none has a name. A list's entries can have them."""
    rows, declared = document.annotations, coco.by_id(document.categories or [], "categories")
    if not declared and all(map(attrgetter("category_name"), rows)):
        for key, name in dict.fromkeys(map(attrgetter("category_id", "category_name"), rows)):
            if declared.setdefault(coco.as_key(key), {"name": class_name(name)})["name"] != class_name(name):
                raise InputError(f"the category id {key!r} has two names")
    names = {key: "" if entry.get("name") is None else class_name(entry["name"]) for key, entry in declared.items()}
    return {key: name or f"id {key}" for key, name in names.items()} if any(names.values()) else {}
