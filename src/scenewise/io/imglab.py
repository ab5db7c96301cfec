"""dlib's imglab: one XML file for each split."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from scenewise.errors import InputError
from scenewise.io.coco import stated_size
from scenewise.io.markup import read_xml, root_tag
from scenewise.io.names import class_name, clean_name
from scenewise.io.records import SCORED, Record, Splits, read_per_split
from scenewise.io.shapes import Shape, record_of
from scenewise.io.splits import split_per_file, with_empty
from scenewise.io.text import at, flag, number

UNNAMED = "object"
"""The class of a box that has no label."""


def find_splits(path: Path, files: Sequence[Path]) -> Splits:
    """Return a reader for each imglab file among `files`."""
    documents = [file for file in files if file.suffix.lower() == ".xml"]
    found = with_empty(path, [file for file in documents if root_tag(file) == "dataset"], documents)
    return {name: partial(read_per_split, _records, file, found) for name, file in split_per_file(path, found).items()}


def _records(file: Path) -> list[Record]:
    records = []
    for position, image in enumerate(read_xml(file).iterfind("images/image"), 1):
        with at(f"{file}, image {position}"):
            if not (name := clean_name(image.get("file", ""))):
                raise InputError("file is missing")
            boxes = image.findall("box")
            remarks = [SCORED for box in boxes if "detection_score" in box.attrib]
            records.append(record_of(file, name, stated_size(image.attrib), list(map(_shape, boxes)), remarks=remarks))
    return records


def _shape(box: Element) -> Shape:
    left, top, width, height = (number(box.get(name, ""), name) for name in ("left", "top", "width", "height"))
    if width < 0 or height < 0:
        raise InputError("a box has a negative width or height")
    ignored = any(flag(box.get(name), name) for name in ("ignore", "difficult"))
    return Shape(class_name(box.findtext("label", "")) or UNNAMED, [left, top, left + width, top + height], ignored)
