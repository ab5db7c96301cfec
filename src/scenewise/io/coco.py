"""COCO annotations: one JSON file for each split."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.boxes import areas
from scenewise.dataset import Dataset, Labels
from scenewise.errors import InputError
from scenewise.io.finder import ImageFinder
from scenewise.io.folders import natural_key
from scenewise.io.names import class_name, clean_name
from scenewise.io.records import Record, Splits, assemble, locate
from scenewise.io.splits import split_named, split_per_file, with_empty
from scenewise.io.text import LARGEST, at, flag, number, read_bytes, read_json

Key = int | str
Entries = list[dict[str, Any]]


def find_splits(path: Path, files: Sequence[Path]) -> Splits:
    """Return a reader for the JSON file that was named, or for each annotation file in the folder."""
    found = [file for file in files if file.suffix.lower() == ".json"]
    if path.is_file():
        return {"": partial(_read, path)} if found else {}
    # The official download also has captions and key points, and predictions are often saved beside labels.
    found = [file for file in found if file.name.startswith("instances_")] or found
    found = with_empty(path, [file for file in found if _holds_labels(read_bytes(file))], found)
    return {name: partial(_read, file) for name, file in split_per_file(path, found).items()}


def entries(value: object, what: str) -> Entries:
    """Return a JSON list of objects."""
    if not isinstance(value, list) or not all(isinstance(entry, dict) for entry in value):
        raise InputError(f"{what!r} is not a list of objects")
    return value


def column(rows: Entries, field: str, what: str) -> list[Any]:
    """Return a field that every entry must have."""
    values = [row.get(field) for row in rows]
    if None in values:
        raise InputError(f"{what} {values.index(None) + 1} of {len(rows)} has no {field!r}")
    return values


def as_key(value: object) -> Key:
    """Return an id in one form, so that 7, 7.0 and "7" are the same."""
    if type(value) is int:
        return value
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
    return int(text) if text.isdecimal() and len(text) < 100 and str(int(text)) == text else text


def by_id(value: object, what: str) -> dict[Key, dict[str, Any]]:
    """Return the images or the categories by their ids."""
    rows, keyed = entries(value, what), {}
    for key, row in zip(map(as_key, column(rows, "id", f"{what!r} entry")), rows, strict=True):
        if key in keyed:
            raise InputError(f"two {what} have the id {key!r}")
        keyed[key] = row
    return keyed


def positions(rows: Entries, field: str, keys: Sequence[Key]) -> Ints:
    """Return where each annotation's id stands among the declared `keys`."""
    position = {key: index for index, key in enumerate(keys)}
    found = np.array([position.get(as_key(key), -1) for key in column(rows, field, "annotation")], dtype=np.int64)
    if (found < 0).any():
        first = int(found.argmin())
        raise InputError(f"annotation {first + 1} has the {field} {rows[first][field]!r}, which the file does not list")
    return found


def numbers(rows: Entries, field: str, shape: tuple[int, ...] = ()) -> Floats:
    """Return a numeric field of every annotation, shape (len(rows), *shape)."""
    values = column(rows, field, "annotation")
    if (array := _finite(values, (len(rows), *shape))) is not None:
        return array
    first = next(index for index, value in enumerate(values) if _finite(value, shape) is None)
    wanted = f"{shape[0]} numbers" if shape else "a number"
    raise InputError(f"annotation {first + 1} has the {field} {values[first]!r:.60}, which is not {wanted}")


def edges(rows: Entries) -> Floats:
    """Return every annotation's `bbox` as edges."""
    boxes = numbers(rows, "bbox", (4,))
    if (negative := (boxes[:, 2:] < 0).any(axis=1)).any():
        raise InputError(f"annotation {negative.argmax() + 1} has a bbox with a negative width or height")
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def stated_size(image: dict[str, Any]) -> tuple[int, int]:
    """Return an image entry's width and height, with zeros where it has none."""
    width, height = (round(number(str(image.get(side) or 0), f"an image's {side}")) for side in ("width", "height"))
    return width, height


def rows_of_each(owners: Ints, count: int) -> Sequence[Ints]:
    """Return, for each of `count` images, the positions of its boxes in file order. Negative owners are left out."""
    order = np.argsort(owners, kind="stable")
    return np.split(order, np.searchsorted(owners[order], np.arange(count + 1)))[1:-1]


def _finite(values: object, shape: tuple[int, ...]) -> Floats | None:
    try:
        array = np.array(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        return None
    if shape[:1] == (0,):
        return array.reshape(shape)
    return array if array.shape == shape and (abs(array) <= LARGEST).all() else None


def _holds_labels(content: bytes) -> bool:
    """A file that is cut short counts too, so that it is reported."""
    content = content.replace(b"\0", b"")  # so does one in UTF-16
    keys = [key in content for key in (b'"images"', b'"annotations"')]
    cut = any(keys) and content.count(b"{") > content.count(b"}")
    return (all(keys) or cut) and not re.search(rb'"(score|conf)"\s*:', content)


def _read(path: Path, finder: ImageFinder) -> Dataset:
    document = read_json(path)
    if not isinstance(document, dict) or not {"images", "categories"} <= document.keys():
        raise InputError(f"{path}: not a format scenewise reads as labels: COCO has 'images' and 'categories'")
    with at(path):
        images = by_id(document["images"], "images")
        rows = entries(document.get("annotations") or [], "annotations")
        categories = _categories(document["categories"], rows)
        xyxy = edges(rows)
        area = numbers([{"area": row.get("area") or 0} for row in rows], "area")
        labels = Labels(
            xyxy,
            positions(rows, "category_id", list(categories)),
            crowd=[flag(row.get("iscrowd"), "iscrowd") for row in rows],
            area=np.where(area > 0, area, areas(xyxy)),
        )
        names = column([{"file_name": _file_name(image)} for image in images.values()], "file_name", "image")
        owned = rows_of_each(positions(rows, "image_id", list(images)), len(images))
        records = [
            Record(path, clean_name(name), labels[own], stated_size(image), id=key, partial=_is_partial(image))
            for (key, image), name, own in zip(images.items(), names, owned, strict=True)
        ]
    dataset = assemble(list(categories.values()), locate(records, finder, split_named(path.stem, path.parent.name)))
    scored = [f"{path} has scores, so it may be predictions rather than labels"] if rows and "score" in rows[0] else []
    return replace(dataset, category_ids=tuple(categories), notes=(*scored, *dataset.notes))


def _file_name(image: dict[str, Any]) -> object:
    """LVIS has only an address, which ends in COCO's folder and file."""
    return image.get("file_name") or "/".join(str(image.get("coco_url") or "").split("/")[-2:]) or None


def _is_partial(image: dict[str, Any]) -> bool:
    return flag(image.get("partial"), "an image's 'partial'") or bool(image.get("not_exhaustive_category_ids"))


def _categories(value: object, rows: Entries) -> dict[Key, str]:
    """Return class names in the order of their ids, without the parent that Roboflow adds as id 0."""
    declared = by_id(value, "categories")
    written = column(list(declared.values()), "name", "category")
    names = {key: class_name(name) for key, name in zip(declared, written, strict=True)}
    parents = [class_name(category.get("supercategory")) for key, category in declared.items() if key != 0]
    if names.get(0) in parents and all(as_key(row.get("category_id")) != 0 for row in rows):
        del names[0]
    if blank := [key for key, name in names.items() if not name]:
        raise InputError(f"category {blank[0]!r} has an empty name")
    if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise InputError(f"two categories are named {repeated[0]!r}")
    return dict(sorted(names.items(), key=lambda item: natural_key(str(item[0]))))
