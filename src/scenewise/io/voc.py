"""Pascal VOC: one XML file for each image, with splits in `ImageSets/Main` or in folders."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from scenewise.dataset import Dataset
from scenewise.errors import InputError
from scenewise.io.finder import ImageFinder
from scenewise.io.folders import list_files
from scenewise.io.markup import read_xml, root_tag
from scenewise.io.names import NameIndex, class_name, clean_name
from scenewise.io.records import Record, Splits, own_image, read_per_image
from scenewise.io.shapes import Shape, record_of
from scenewise.io.splits import split_per_folder
from scenewise.io.text import at, flag, number, read_lines, read_start

CORNER_TAGS = ("xmin", "ymin", "xmax", "ymax")


def find_splits(path: Path, files: Sequence[Path]) -> Splits:
    """Return a reader for each split of the XML files among `files`."""
    lists = defaultdict(list)
    for file in filter(_is_split_list, files):
        lists[file.stem].append(file)
    if lists and path.is_file():
        files = list_files(path.parents[2])
    documents = [file for file in files if file.suffix.lower() == ".xml"]
    # Every XML file counts in a folder that has VOC files, so that a damaged one is reported.
    folders: set[Path] = set()
    for file in documents:
        if file.parent not in folders and (file == path or root_tag(file) == "annotation"):
            folders.add(file.parent)
    if not (documents := [file for file in documents if file.parent in folders]):
        return {}
    if lists:
        return {name: partial(_read_listed, own, documents, name) for name, own in lists.items()}
    return {name: partial(_read, own, documents, name) for name, own in split_per_folder(path, documents).items()}


def _is_split_list(file: Path) -> bool:
    """The devkit's lists for one class, such as `car_train.txt`, have a second column and are not splits."""
    if [part.lower() for part in file.parts[-3:-1]] != ["imagesets", "main"] or file.suffix.lower() != ".txt":
        return False
    return "_" not in file.stem or not re.match(r"\S+ +(-1|0|1)\b", read_start(file, 200))


def _read_listed(lists: Sequence[Path], everything: Sequence[Path], split: str, finder: ImageFinder) -> Dataset:
    files, skipped = [], []
    for listing in lists:
        depth = len(listing.parents[2].parts)
        nearby = (file for file in everything if file.parts[:depth] == listing.parts[:depth])
        by_name = {"/".join([*file.parts[depth + 1 : -1], file.stem]): file for file in nearby}
        index = NameIndex(by_name)
        for line in read_lines(listing):
            if len(matches := index.matches(clean_name(line).removesuffix(".xml"))) == 1:
                files.append(by_name[matches[0]])
            else:
                skipped.append(f"{listing}: {line} has {'several XML files' if matches else 'no XML file'}")
    dataset = _read(list(dict.fromkeys(files)), everything, split, finder)
    return replace(dataset, skipped=(*skipped, *dataset.skipped), sources=(*lists, *dataset.sources))


def _read(files: Sequence[Path], everything: Sequence[Path], split: str, finder: ImageFinder) -> Dataset:
    return read_per_image(partial(_records, len(everything) == 1), "XML", files, everything, split, finder)


def _records(alone: bool, file: Path) -> list[Record]:
    if (root := read_xml(file)).tag != "annotation":
        if alone:
            raise InputError(
                f"{file}: not a format scenewise reads: its root is <{root.tag}>, and not VOC's <annotation>, "
                "CVAT's <annotations> or imglab's <dataset>"
            )
        return []
    shapes, remarks = [], []
    for position, item in enumerate(root.findall("object"), 1):
        with at(f"{file}, object {position}"):
            label, edges, swapped = read_object(item)
            difficult = flag(item.findtext("difficult"), "<difficult>")
        if swapped:
            remarks.append("images with a box whose corners are swapped, which was put right")
        shapes.append(Shape(label, edges, difficult))
    with at(file):
        size = stated_size(root)
    name, alias = own_image(file, clean_name(root.findtext("filename", "")))
    return [record_of(file, name.rpartition("/")[2], size, shapes, remarks=remarks, alias=alias)]


def read_object(item: Element) -> tuple[str, list[float], bool]:
    """Return an `<object>`'s class and edges, and whether its corners were swapped."""
    if not (label := class_name(item.findtext("name", ""))):
        raise InputError("<name> is missing")
    x0, y0, x1, y1 = (number(item.findtext(f"bndbox/{tag}", ""), f"<{tag}>") for tag in CORNER_TAGS)
    # Both ends are included, so a box under a pixel wide ends before it starts.
    if swapped := min(x1 - x0, y1 - y0) < -1:
        (x0, x1), (y0, y1) = sorted((x0, x1)), sorted((y0, y1))
    x0, y0 = (max(corner - 1, min(corner, 0)) for corner in (x0, y0))  # pixels count from 1, but some tools write 0
    return label, [x0, y0, max(x0, x1), max(y0, y1)], swapped


def stated_size(root: Element) -> tuple[int, int]:
    """Return an `<annotation>`'s width and height, or zeros."""
    sides = {side: root.findtext(f"size/{side}", "").strip() or "0" for side in ("width", "height")}
    width, height = (round(number(text, f"<{side}>")) for side, text in sides.items())
    return width, height
