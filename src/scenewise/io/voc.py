"""Pascal VOC: one XML file for each image, with splits in `ImageSets/Main` or in folders."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

from scenewise.dataset import Dataset, Labels
from scenewise.errors import InputError
from scenewise.io.finder import ImageFinder
from scenewise.io.folders import list_files, natural_key
from scenewise.io.images import list_images
from scenewise.io.names import NameIndex, class_name, clean_name, counted, image_stem
from scenewise.io.records import Record, Splits, assemble, image_folders, locate
from scenewise.io.splits import split_per_folder
from scenewise.io.text import at, flag, number, read_bytes, read_lines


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
        if file.parent not in folders and (file == path or re.search(rb"<annotation[\s>/]", read_bytes(file, 2000))):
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
    return "_" not in file.stem or not re.match(rb"\S+ +(-1|0|1)\b", read_bytes(file, 200))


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
    documents = {file: _parse(file) for file in files}
    # VOC declares no classes. Taking them from every split gives each split the same ones.
    names = set()
    for file in everything:
        with suppress(InputError):
            names.update(_class_names(documents[file] if file in documents else _parse(file)))
    classes = sorted(names - {""}, key=natural_key)
    located = locate([_record(file, root, classes) for file, root in documents.items()], finder, split)
    dataset = assemble(classes, located)
    known = {file.stem for file in everything} | {path.stem for item in located for path in item.matches}
    folders = image_folders(located)
    if bare := sorted({path for folder in folders for path in list_images(folder) if path.stem not in known}):
        note = counted("images with no XML file, which are not used", [path.name for path in bare])
        return replace(dataset, notes=(*dataset.notes, note))
    return dataset


def _parse(file: Path) -> Element:
    content = read_bytes(file)
    try:
        root = fromstring(content.lstrip())
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"{file}: not valid XML: {error}") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise InputError(f"{file}: not a format scenewise reads: its root is <{root.tag}>, and VOC's is <annotation>")
    return root


def _class_names(root: Element) -> list[str]:
    return [class_name(item.findtext("name", "")) for item in root.findall("object")]


def _record(file: Path, root: Element, classes: list[str]) -> Record:
    boxes, difficult, remarks = [], [], set()
    names = _class_names(root)
    for position, (item, name) in enumerate(zip(root.findall("object"), names, strict=True), 1):
        with at(f"{file}, object {position}"):
            if not name:
                raise InputError("<name> is missing")
            tags = ("xmin", "ymin", "xmax", "ymax")
            x0, y0, x1, y1 = (number(item.findtext(f"bndbox/{tag}", ""), f"<{tag}>") for tag in tags)
            difficult.append(flag(item.findtext("difficult"), "<difficult>"))
        if x1 < x0 or y1 < y0:
            remarks.add("images with a box whose corners are swapped, which was put right")
        boxes.append([_near_edge(min(x0, x1)), _near_edge(min(y0, y1)), max(x0, x1), max(y0, y1)])
    with at(file):
        sides = {side: root.findtext(f"size/{side}", "").strip() or "0" for side in ("width", "height")}
        width, height = (round(number(text, f"<{side}>")) for side, text in sides.items())
    labels = Labels(boxes, [classes.index(name) for name in names], difficult=difficult)
    stated = clean_name(root.findtext("filename", ""))
    name = stated.rpartition("/")[2] if image_stem(stated) == file.stem else file.stem
    # A stale <filename> is often the image of the XML file that this one was copied from.
    alias = "" if (file.parent / f"{image_stem(stated)}{file.suffix}").exists() else stated
    return Record(file, name, labels, (width, height), alias, remarks=tuple(remarks))


def _near_edge(corner: float) -> float:
    """VOC numbers pixels from 1, yet some tools write 0 for the image's border."""
    return max(corner - 1, min(corner, 0))
