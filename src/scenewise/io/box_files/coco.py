"""Detections as COCO JSON: a file that describes itself, or a bare results list."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from scenewise.arrays import Floats
from scenewise.boxes import sizes
from scenewise.detections import Detections
from scenewise.errors import InputError
from scenewise.io import coco
from scenewise.io.box_files.json_text import write_list
from scenewise.io.box_files.run import Run, video_item
from scenewise.io.names import class_name, clean_name
from scenewise.io.output import whole_file
from scenewise.io.results import Results
from scenewise.io.text import at, read_bytes, read_json
from scenewise.io.video import split_frame_name

# A quote inside a string is escaped, so this matches only real keys. JSON lets any letter of a key be escaped too.
_SCORE = re.compile(
    rb'("(?:s|\\u0073)(?:c|\\u0063)(?:o|\\u006[fF])(?:r|\\u0072)(?:e|\\u0065)"\s*:\s*)("(?:[^"\\]|\\.)*"|[-+.\w]+)'
)


def read(path: Path) -> Results:
    """Return what the file says."""
    document = read_json(path)
    with at(path):
        rows = _rows(document)
        if rows and not any("score" in row for row in rows):
            raise InputError("its boxes have no 'score', so it holds labels rather than predictions")
        xyxy, scores = coco.edges(rows), coco.numbers(rows, "score")
        header = document if isinstance(document, dict) else {}
        images, owners = _images(header, rows)
        named = all(image.get("file_name") for image in images.values())
        names = _names(header)
        categories = list(names) or _used(rows, "category_id")
        return Results(
            xyxy,
            scores,
            image_of=coco.positions(owners, "image_id", list(images)),
            category_of=coco.positions(rows, "category_id", categories),
            images=tuple(clean_name(image["file_name"]) if named else key for key, image in images.items()),
            sizes=tuple(map(coco.stated_size, images.values())),
            named=named,
            complete=bool(header.get("images")),
            categories=tuple(categories),
            names={str(key): name for key, name in names.items()},
            with_scores=partial(_with_scores, path, scores),
            frames=_frames(images.values()),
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
    boxes = np.hstack([found.xyxy[:, :2], sizes(found.xyxy)]).round(3).tolist()
    return zip(found.labels, boxes, found.scores.tolist(), strict=True)


def _rows(document: object) -> coco.Entries:
    if isinstance(document, list):
        return coco.entries(document, "annotations")
    if not isinstance(document, dict) or "annotations" not in document:
        raise InputError("not a format scenewise reads as predictions: expected COCO annotations or results")
    return coco.entries(document["annotations"], "annotations")


def _images(header: dict[str, Any], rows: coco.Entries) -> tuple[dict[coco.Key, dict[str, Any]], coco.Entries]:
    """Return the images by their keys, and for each box an entry whose `image_id` is one of those keys."""
    if header.get("images"):
        return coco.by_id(header["images"], "images"), rows
    if rows and all(row.get("file_name") for row in rows):  # as Ultralytics writes results; its ids can clash
        owners = [{"image_id": clean_name(row["file_name"])} for row in rows]
        return {key: {"file_name": str(key)} for key in _used(owners, "image_id")}, owners
    return {key: {} for key in _used(rows, "image_id")}, rows


def _frames(images: Iterable[dict[str, Any]]) -> tuple[tuple[str, int], ...]:
    frames = [split_frame_name(clean_name(image.get("file_name"))) for image in images]
    return tuple(filter(None, frames)) if all(frames) else ()


def _names(header: dict[str, Any]) -> dict[coco.Key, str]:
    """Return the name of every declared category, or nothing if none has a name."""
    declared = coco.by_id(header.get("categories") or [], "categories")
    names = {key: "" if entry.get("name") is None else class_name(entry["name"]) for key, entry in declared.items()}
    return {key: name or f"id {key}" for key, name in names.items()} if any(names.values()) else {}


def _used(rows: coco.Entries, field: str) -> list[coco.Key]:
    return list(dict.fromkeys(map(coco.as_key, coco.column(rows, field, "annotation"))))


def _with_scores(path: Path, old: Floats, new: Floats) -> bytes:
    """Return the file with the changed scores spliced in, so that every other byte stays."""
    pieces = _SCORE.split(read_bytes(path))  # text, key, value, text, key, value, ..., text
    # Other objects can have a score too. Parsing a copy whose scores are their own positions tells the boxes' apart.
    numbered = pieces.copy()
    numbered[2::3] = [b"%d" % position for position in range(2, len(pieces), 3)]
    try:
        places = [row["score"] for row in _rows(json.loads(b"".join(numbered)))]
        same = [float(json.loads(pieces[place])) for place in places] == old.tolist()
    except (InputError, KeyError, TypeError, ValueError):
        same = False
    if not same:
        raise InputError(f"{path} has changed since it was read, or is a pipe; rescore a file that is complete")
    for place, before, after in zip(places, old.tolist(), new.tolist(), strict=True):
        if after != before:
            pieces[place] = (b'"%r"' if pieces[place].startswith(b'"') else b"%r") % after
    return b"".join(pieces)
