"""labelme: one JSON file for each image that has been labelled."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from scenewise.errors import InputError
from scenewise.io.coco import entries, stated_size
from scenewise.io.images import is_image_name
from scenewise.io.names import class_name, clean_name, folded, image_stem
from scenewise.io.records import Record, Splits, own_image, read_per_image
from scenewise.io.shapes import NO_AREA, Shape, enclosing, record_of
from scenewise.io.splits import split_per_folder
from scenewise.io.text import at, flag, number, read_json, read_start

_OUTLINES = ("rectangle", "polygon", "mask", "oriented_rectangle", "rotation", "quadrilateral", "cuboid")
_STROKES = ("point", "points", "line", "linestrip")


def is_label_file(path: Path) -> bool:
    """Return whether a file begins as labelme's do."""
    if path.suffix.lower() != ".json":
        return False
    key = re.search(r'"(shapes|imagePath|imageData|images|annotations)"\s*:', read_start(path, 50_000))
    return key is not None and key[1] not in ("images", "annotations")


def find_splits(path: Path, files: Sequence[Path]) -> Splits:
    """Return a reader for each split of the labelme files among `files`."""
    folders: set[Path] = set()
    for file in files:
        if file.parent not in folders and is_label_file(file):
            folders.add(file.parent)
    # Every JSON file in such a folder is opened, so that a damaged one is reported.
    found = [file for file in files if file.suffix.lower() == ".json" and file.parent in folders]
    groups = split_per_folder(path, found)
    return {name: partial(read_per_image, _records, "JSON", own, found, name) for name, own in groups.items()}


def only_copies(files: Sequence[str], images: Iterable[str]) -> Iterator[tuple[Path, str]]:
    """Yield the labelme files that hold an image which is not among the `images`, each with a file name for it.

    Both are paths. An image that lies beside its own JSON file does not stand for its namesakes in other folders.
    """
    places, paired, stems = set(map(_place, files)), set[str](), set[str]()
    for image in filter(is_image_name, images):
        if (place := _place(image)) in places:
            paired.add(place)
        else:
            stems.add(os.path.basename(place))  # noqa: PTH119, which is far faster for a million
    for file in (Path(file) for file in files if _place(file) not in paired):
        with suppress(InputError):  # a damaged one is not known to hold an image
            for record in _records(file) if folded(file.stem) not in stems and is_label_file(file) else ():
                if record.embedded and folded(image_stem(record.alias)) not in stems:
                    yield file, record.embedded


def _place(path: str) -> str:
    return folded(path.rpartition(".")[0])


def _records(file: Path) -> list[Record]:
    document = read_json(file)
    if not isinstance(document, dict) or not {"shapes", "imagePath"} & document.keys():
        return []
    with at(file):
        drawn = entries(document.get("shapes"), "shapes")
        size = stated_size({"width": document.get("imageWidth"), "height": document.get("imageHeight")})
        if not isinstance(flags := document.get("flags") or {}, dict):
            raise InputError("'flags' is not an object")
        marks = [class_name(name) for name, value in flags.items() if flag(value, f"the flag {name!r}")]
    objects: dict[object, Shape] = {}
    remarks = []
    for position, entry in enumerate(drawn, 1):
        with at(f"{file}, shape {position}"):
            shape = _shape(entry)
        if shape is None:
            remarks = [NO_AREA]
            continue
        # The pieces of one object share a label and a group.
        key = position if entry.get("group_id") is None else (shape.label, str(entry["group_id"]))
        objects[key] = shape._replace(edges=enclosing([*objects.get(key, shape).edges, *shape.edges]))
    name, alias = own_image(file, stated := clean_name(document.get("imagePath") or ""))
    record = record_of(file, name, size, list(objects.values()), marks, remarks, alias)
    suffix = stated[stated.rfind(".") :] if is_image_name(stated) else ".png"
    return [replace(record, embedded=file.stem + suffix) if document.get("imageData") else record]


def _shape(entry: dict[str, Any]) -> Shape | None:
    kind, points = str(entry.get("shape_type") or "polygon").strip().lower(), entry.get("points")
    if kind in _STROKES:
        return None
    if kind not in (*_OUTLINES, "circle"):
        raise InputError(f"the shape_type {kind!r:.60} is not one that scenewise knows")
    if not isinstance(points, list) or not all(isinstance(point, list) and len(point) == 2 for point in points):
        raise InputError("'points' is not a list of [x, y] pairs")
    if len(points) < 2 or (kind == "circle" and len(points) > 2):
        raise InputError(f"a {kind} cannot have {len(points)} points")
    values = [number(str(value), "a coordinate") for point in points for value in point]
    if kind == "circle":
        (x, y), radius = values[:2], math.dist(values[:2], values[2:])
        values = [x - radius, y - radius, x + radius, y + radius]
    if entry.get("label") is None or not (label := class_name(entry["label"])):
        raise InputError("the label is missing")
    return Shape(label, enclosing(values), flag(entry.get("difficult"), "difficult"))
