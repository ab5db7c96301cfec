"""Detections as COCO JSON: a file that describes itself, or a bare results list."""

import json
import os
import shutil
import tempfile
from array import array
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec
import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.boxes import rounded, sizes
from scenewise.detections import Detections
from scenewise.errors import InputError
from scenewise.io import coco
from scenewise.io.box_files.json_text import spans_of, write_list
from scenewise.io.box_files.long_json import LongList, loaded
from scenewise.io.box_files.run import Run, video_item
from scenewise.io.box_files.splice import splice
from scenewise.io.compact import Numbering, shared
from scenewise.io.names import class_name, clean_name
from scenewise.io.output import whole_file
from scenewise.io.results import Results, frames_of


class _Box(msgspec.Struct, gc=False):
    bbox: tuple[float, float, float, float]
    score: float
    category_id: int | str
    image_id: int | str | None = None
    file_name: str | None = None
    category_name: str | None = None


class _Images(NamedTuple):
    """Each image's position by its id, its file's name or "", and its stated size."""

    places: dict[coco.Key, int]
    names: list[str]
    sizes: tuple[tuple[int, int], ...]


class _Columns:
    """The annotations, with no object for each. `counts` has how many each stretch of the list holds."""

    def __init__(self, annotations: LongList, with_names: bool) -> None:
        self.counts, boxes, scores = list[int](), array("d"), array("d")
        self.keys = {field: Numbering[Any]() for field in ("image_id", "file_name", "category_id", "category_name")}
        for rows in annotations.each(_decoded):
            self.counts.append(len(rows))
            values = chain.from_iterable(map(attrgetter("bbox"), rows))
            boxes.frombytes(np.fromiter(values, np.float64, 4 * len(rows)).tobytes())
            scores.fromlist([row.score for row in rows])
            for field, keys in self.keys.items():
                if with_names or field != "file_name":
                    keys.extend(map(attrgetter(field), rows))
        self.xyxy, self.scores = np.frombuffer(boxes).reshape(-1, 4), np.frombuffer(scores)
        if (negative := (self.xyxy[:, 2:] < 0).any(axis=1)).any():
            raise InputError(f"annotation {negative.argmax() + 1} has a bbox with a negative width or height")
        for axis in (0, 1):
            self.xyxy[:, 2 + axis] += self.xyxy[:, axis]

    def positions(self, field: str, declared: dict[coco.Key, int]) -> tuple[dict[coco.Key, int], Ints]:
        """Return the `declared` ids, or else those that are used, and where each annotation's stands among them."""
        written = self.keys[field]
        if None in written.distinct:
            first = (written.numbers == written.distinct[None]).argmax()
            raise InputError(f"annotation {first + 1} of {len(self.scores)} has no {field!r}")
        used = [coco.as_key(key) for key in written.distinct]
        places = declared or Numbering(used).distinct
        if (found := written.through(places.get(key, -1) for key in used)).min(initial=0) < 0:
            key = used[written.numbers[first := found.argmin()]]
            raise InputError(f"annotation {first + 1} has the {field} {key!r}, which the file does not list")
        return places, found


def read(path: Path, document: object) -> Results:
    """Return what the file says, from what `JsonFile.parsed` yields. A results list has only annotations."""
    header = {"annotations": document} if isinstance(document, LongList) else document
    if not isinstance(header, dict) or "annotations" not in header:
        raise InputError("not a format scenewise reads as predictions: expected COCO annotations or results")
    if not isinstance(annotations := header["annotations"], LongList):
        raise InputError("'annotations' is not a list of objects")
    listed = _listed(header.get("images"))
    columns = _Columns(annotations, with_names=not listed.places)
    labels, named, image_of = _images(columns, listed)
    names = _names(columns, header.get("categories"))
    categories, category_of = columns.positions("category_id", Numbering(names).distinct)
    failures = header["failures"] if isinstance(header.get("failures"), list) else []
    return Results(
        columns.xyxy,
        columns.scores,
        image_of=image_of,
        category_of=category_of,
        images=labels,
        sizes=listed.sizes or ((0, 0),) * len(labels),
        named=named,
        complete=bool(listed.places),
        categories=tuple(categories),
        names={str(key): name for key, name in names.items()},
        with_scores=partial(_with_scores, path, annotations, columns.counts, columns.scores),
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


def _with_scores(path: Path, annotations: LongList, counts: Sequence[int], old: Floats, new: Floats) -> Iterator[bytes]:
    find = partial(spans_of, "score", iter)
    return annotations.rewritten(counts, lambda text, own: splice(text, path, find, old[own], new[own]))


def _decoded(text: bytes) -> list[_Box]:
    """Values that have their usual types are parsed straight into them, which is several times as fast."""
    try:
        return msgspec.json.decode(text, type=list[_Box])
    except (msgspec.DecodeError, UnicodeError):
        return _converted(coco.entries(loaded(text), "annotations"))


def _converted(rows: coco.Entries) -> list[_Box]:
    if rows and not any("score" in row for row in rows):
        raise InputError("its boxes have no 'score', so it holds labels rather than predictions")
    values = coco.numbers(rows, "bbox", (4,)).tolist(), coco.numbers(rows, "score").tolist()
    return [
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


def _listed(images: object) -> _Images:
    if images and not isinstance(images, LongList):
        raise InputError("'images' is not a list of objects")
    places, names, stated = dict[coco.Key, int](), list[str](), list[tuple[int, int]]()
    for keyed in images.each(lambda text: coco.by_id(loaded(text), "images")) if isinstance(images, LongList) else ():
        if twice := [key for key in keyed if key in places]:
            raise InputError(f"two images have the id {twice[0]!r}")
        places.update(zip(keyed, range(len(places), len(places) + len(keyed)), strict=True))
        names += (clean_name(image.get("file_name") or "") for image in keyed.values())
        stated += shared(map(coco.stated_size, keyed.values()))
    return _Images(places, names, tuple(stated))


def _images(columns: _Columns, listed: _Images) -> tuple[tuple[coco.Key, ...], bool, Ints]:
    """Return the images' names or ids, whether they are names, and each box's position among them."""
    if listed.places:
        named = all(listed.names)
        return tuple(listed.names if named else listed.places), named, columns.positions("image_id", listed.places)[1]
    if all((written := columns.keys["file_name"]).distinct):  # as Ultralytics writes results; its ids can clash
        names = Numbering(map(clean_name, written.distinct))
        return tuple(names.distinct), True, written.through(names.numbers)
    keys, owners = columns.positions("image_id", {})
    return tuple(keys), False, owners


def _names(columns: _Columns, categories: object) -> dict[coco.Key, str]:
    """Return the name of every declared category, or nothing if none has a name. A list's entries can have them."""
    declared = coco.by_id(categories or [], "categories")
    keys, names = columns.keys["category_id"], columns.keys["category_name"]
    if not declared and all(names.distinct):
        for key, name in dict.fromkeys(zip(keys, names, strict=True)):
            if declared.setdefault(coco.as_key(key), {"name": class_name(name)})["name"] != class_name(name):
                raise InputError(f"the category id {key!r} has two names")
    stated = {key: "" if entry.get("name") is None else class_name(entry["name"]) for key, entry in declared.items()}
    return {key: name or f"id {key}" for key, name in stated.items()} if any(stated.values()) else {}
