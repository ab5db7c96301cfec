"""CVAT for images 1.1: one XML file for a task, or for a project with its subsets."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from xml.etree.ElementTree import Element

from scenewise.dataset import Dataset
from scenewise.errors import InputError
from scenewise.io.coco import stated_size
from scenewise.io.finder import ImageFinder
from scenewise.io.markup import read_xml, root_tag
from scenewise.io.names import class_name, clean_name
from scenewise.io.records import Record, Splits, assemble, class_names, locate, read_per_split
from scenewise.io.shapes import NO_AREA, Shape, enclosing, record_of
from scenewise.io.splits import grouped, split_named, split_per_file, with_empty
from scenewise.io.text import at, flag, number

_STROKES = ("polyline", "points", "skeleton")


def find_splits(path: Path, files: Sequence[Path]) -> Splits:
    """Return a reader for each CVAT file, or for each subset of the only one."""
    documents = [file for file in files if file.suffix.lower() == ".xml"]
    found = with_empty(path, [file for file in documents if root_tag(file) == "annotations"], documents)
    images = cache(_images)
    if len(found) == 1 and len(subsets := grouped(images(found[0]))) > 1:
        return {name: partial(_read_subset, subsets, name) for name in subsets}
    parse = partial(_records, images)
    return {name: partial(read_per_split, parse, file, found) for name, file in split_per_file(path, found).items()}


def _records(images: Callable[[Path], list[tuple[str, Record]]], file: Path) -> list[Record]:
    return [record for _, record in images(file)]


def _read_subset(subsets: dict[str, list[Record]], split: str, finder: ImageFinder) -> Dataset:
    classes = class_names(record for records in subsets.values() for record in records)
    return assemble(classes, locate(subsets[split], finder, split))


def _images(file: Path) -> list[tuple[str, Record]]:
    """Return each image's split and record."""
    root = read_xml(file)
    if root.find("track") is not None:
        raise InputError(f"{file}: it has <track> elements, so it is CVAT for video; export it as CVAT for images")
    found = []
    for position, image in enumerate(root.findall("image"), 1):
        with at(f"{file}, image {position}"):
            if not (name := clean_name(image.get("name", ""))):
                raise InputError("name is missing")
            shapes = [_shape(item) for item in image if item.tag not in ("tag", "attribute", *_STROKES)]
            marks = [_label(item) for item in image.findall("tag")]
            remarks = [NO_AREA for item in image if item.tag in _STROKES]
            record = record_of(file, name, stated_size(image.attrib), shapes, marks, remarks)
        found.append((split_named(image.get("subset", "")), record))
    return found


def _label(item: Element) -> str:
    if not (label := class_name(item.get("label", ""))):
        raise InputError(f"a <{item.tag}> has no label")
    return label


def _shape(item: Element) -> Shape:
    values = {class_name(child.get("name", "")).lower(): child.text for child in item.findall("attribute")}
    return Shape(_label(item), _edges(item), flag(values.get("difficult"), "the attribute 'difficult'"))


def _edges(item: Element) -> list[float]:
    def numbers(*names: str) -> list[float]:
        return [number(item.get(name, ""), f"{name} of a <{item.tag}>") for name in names]

    turn = math.radians(number(item.get("rotation") or "0", "rotation"))
    cos, sin = abs(math.cos(turn)), abs(math.sin(turn))
    match item.tag:
        case "box":
            x0, y0, x1, y1 = enclosing(numbers("xtl", "ytl", "xbr", "ybr"))
            width, height = x1 - x0, y1 - y0
            dx, dy = (width * cos + height * sin - width) / 2, (width * sin + height * cos - height) / 2
            return enclosing([x0 - dx, y0 - dy, x1 + dx, y1 + dy])
        case "ellipse":
            x, y, rx, ry = numbers("cx", "cy", "rx", "ry")
            dx, dy = math.hypot(rx * cos, ry * sin), math.hypot(rx * sin, ry * cos)
            return [x - dx, y - dy, x + dx, y + dy]
        case "mask":
            left, top, width, height = numbers("left", "top", "width", "height")
            return enclosing([left, top, left + width, top + height])
        case "cuboid":
            corners = [f"{corner}{face}" for face in "12" for corner in ("tl", "bl", "tr", "br")]
            return enclosing(numbers(*(axis + corner for corner in corners for axis in "xy")))
        case "polygon":
            pairs = [pair.split(",") for pair in item.get("points", "").strip("; ").split(";")]
            if any(len(pair) != 2 for pair in pairs):
                raise InputError("the points of a <polygon> are not x,y pairs with semicolons between them")
            return enclosing([number(value, "a coordinate of a <polygon>") for pair in pairs for value in pair])
    raise InputError(f"<{item.tag}> is not a shape that scenewise knows")
