"""YOLO: one text file for each image, in the layouts of Ultralytics, Roboflow and Darknet."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from scenewise.dataset import Dataset, Labels
from scenewise.errors import InputError
from scenewise.io.finder import ImageFinder
from scenewise.io.folders import list_files
from scenewise.io.images import is_image_name, list_images
from scenewise.io.names import clean_name, examples
from scenewise.io.records import NO_BOXES, Located, Record, Splits, assemble, image_folders, locate
from scenewise.io.shapes import enclosing
from scenewise.io.splits import split_named, split_per_folder
from scenewise.io.text import at, number, read_lines, read_start, read_text
from scenewise.io.yolo_config import MOST_UNNAMED_CLASSES, Config, find_config, label_path, resolve

NO_FILE = "images with no label file, taken to have no objects"
EMPTY_FILE = "images with an empty label file, taken to have no objects"
_NOT_LABELS = ("train", "val", "valid", "test", "labels", "gt", "det")
_LOOKS_LIKE_A_ROW = re.compile(r"\s*(?:#.*\n\s*+)*+\S+([ \t]+[-+\d.,eE]+){3,}\s")


def find_splits(path: Path, files: Sequence[Path]) -> Splits:
    """Return a reader for each split that a configuration names, or else that the folders of labels suggest."""
    config = find_config(path, files)
    if config.splits:
        return {name: partial(_read_entries, config, name) for name in config.splits}
    groups = split_per_folder(path, _label_files(files))
    if path.is_file() and groups:
        raise InputError(f"{path} is not a data set; for YOLO labels name their folder or data.yaml")
    return {name: partial(_read_folder, config, groups, name) for name in groups}


def has_fractions(file: Path) -> bool:
    """Return whether a file begins with a class and a fraction, as no list of images and no MOTChallenge file does."""
    return bool(re.match(r"\s*\d+[ \t]+0?[.,]0*[1-9]", read_start(file, 400)))


def _label_files(files: Sequence[Path]) -> list[Path]:
    """Return the text files that are labels, as opposed to class names, lists and notes."""
    pictured = {file.with_suffix("") for file in files if is_image_name(file.name)}
    texts = [file for file in files if file.suffix.lower() == ".txt" and file.name.lower() != "classes.txt"]
    texts = [
        file
        for file in texts
        if file.stem.lower() not in _NOT_LABELS or file.with_suffix("") in pictured or has_fractions(file)
    ]
    sure = {file for file in texts if file.with_suffix("") in pictured or "labels" in file.parts[-3:-1]}
    starts = {file: read_start(file, 400) for file in texts if file not in sure}
    sure.update(file for file, start in starts.items() if _LOOKS_LIKE_A_ROW.match(start + "\n"))
    folders = {file.parent for file in sure}
    # Among label files, one that is empty or begins with a class counts too, so that a damaged one is reported.
    sure.update(file for file, start in starts.items() if file.parent in folders and re.match(r"\s*(\d+\s|$)", start))
    return [file for file in texts if file in sure]


def _read_folder(config: Config, groups: dict[str, list[Path]], split: str, finder: ImageFinder) -> Dataset:
    located = locate([_record(file, config) for file in groups[split]], finder, split)
    elsewhere = {file.stem for name, files in groups.items() if name != split for file in files}
    images = {
        folder: [path for path in list_images(folder) if path.stem not in elsewhere or _is_only_for(folder, split)]
        for folder in image_folders(located)
    }
    located += _unlabelled(images, located)
    highest = -1
    if config.classes is None:  # so that every split has the same classes
        for file in (file for files in groups.values() for file in files):
            with suppress(InputError):
                highest = _record(file, config).labels.class_ids.max(initial=highest)
    return _dataset(config, located, [], highest)


def _read_entries(config: Config, split: str, finder: ImageFinder) -> Dataset:
    located: list[Located] = []
    lists = []
    for entry in config.splits[split]:
        with at(config.sources[0]):
            place = resolve(entry, config.bases)
        if place.is_file():
            lists.append(place)
            located += _from_list(place, config, split, finder)
            continue
        labels = label_path(place)
        files = _label_files(list_files(labels if labels.is_dir() else place))
        own = locate([_record(file, config) for file in files], finder, split)
        if place.is_dir() and finder.images is None:
            own = [replace(item, folder=place) if item.folder.is_relative_to(place) else item for item in own]
            folders = [place]
        else:  # images that were found elsewhere are swept up only from a folder that is this split's alone
            folders = [
                folder
                for folder in image_folders(own)
                if _is_only_for(folder, split) or str(folder).lower() == str(place).lower()
            ]
        located += [*own, *_unlabelled({folder: list_images(folder) for folder in folders}, own)]
    return _dataset(config, located, lists)


def _from_list(listing: Path, config: Config, split: str, finder: ImageFinder) -> list[Located]:
    records = []
    for line in dict.fromkeys(map(clean_name, read_lines(listing))):
        try:
            image = resolve(line, (listing.parent, *config.bases))
        except InputError:
            records.append(_missing(listing, line))
            continue
        places = (place.with_suffix(suffix) for place in (label_path(image), image) for suffix in (".txt", ".TXT"))
        label = next(filter(os.path.isfile, places), None) if image.name else None
        records.append(replace(_record(label, config), name=image.name) if label else _missing(image, image.name))
    return locate(records, finder, split)


def _is_only_for(folder: Path, split: str) -> bool:
    return bool(split) and split_named(folder.name, folder.parent.name) == split


def _unlabelled(images: Mapping[Path, Sequence[Path]], located: Sequence[Located]) -> Iterator[Located]:
    """Yield once each of the folders' `images` that has no label file."""
    taken = {path for item in located for path in item.matches}
    for folder, paths in images.items():
        yield from (Located(_missing(path, path.name), folder, [path]) for path in paths if path not in taken)
        taken.update(paths)


def _missing(source: Path, name: str) -> Record:
    return Record(source, name, NO_BOXES, fractions=True, remarks=(NO_FILE,))


def _dataset(config: Config, located: Sequence[Located], lists: Sequence[Path], highest: int = -1) -> Dataset:
    if located and all(NO_FILE in item.record.remarks for item in located):
        expected = label_path(located[0].folder / located[0].record.name)
        with at(lists[0] if lists else located[0].folder):
            raise InputError(f"none of the {len(located)} images has a label file; the first would be {expected}")
    highest = max([highest, *(item.record.labels.class_ids.max(initial=-1) for item in located)])
    numbers = [str(index) for index in range(highest + 1)]
    dataset = assemble(config.classes or numbers, located, [*config.sources, *lists])
    folders = examples(dict.fromkeys(item.record.source.parent for item in located))
    unnamed = [] if config.classes else [f"no data.yaml, .names file or classes.txt names the classes in {folders}"]
    sources = tuple(source for source in dataset.sources if not is_image_name(source.name))
    return replace(dataset, notes=(*unnamed, *dataset.notes), sources=sources)


def _record(file: Path, config: Config) -> Record:
    lines = enumerate(read_text(file).splitlines(), 1)
    rows = {line: cells for line, text in lines if (cells := text.partition("#")[0].split())}
    # Seven values are a triangle, unless they end in a track id. A 0 or a 1 is an id only if all such rows have one.
    lasts = [cells[6] if len(cells) == 7 else "" for cells in rows.values() if len(cells) != 6]
    tracked = all(map(str.isdecimal, lasts)) and any(last.strip("0") for last in lasts)
    boxes, class_ids = [], []
    remarks = set() if rows else {EMPTY_FILE}
    for line, cells in rows.items():
        with at(f"{file}, line {line}"):
            class_ids.append(_class_id(cells[0], config.classes))
            values = [number(cell, "a coordinate") for cell in cells[1:]]
            has_id = len(values) == 6 and (tracked or (values[5] >= 2 and values[5].is_integer()))
            if config.keypoints or has_id or len(values) == 5:
                values = values[:4]
                if not config.keypoints:
                    remarks.add("images whose labels have a score or a track id after the box, which is not used")
            boxes.append(_edges(values))
    return Record(file, file.stem, Labels(boxes, class_ids), fractions=True, remarks=tuple(remarks))


def _class_id(cell: str, classes: Sequence[str] | None) -> int:
    index = number(cell, "the class")
    count = len(classes) if classes else MOST_UNNAMED_CLASSES
    if not index.is_integer() or not 0 <= index < count:
        raise InputError(f"the class is {cell}, not a whole number from 0 to {count - 1}")
    return int(index)


def _edges(values: Sequence[float]) -> list[float]:
    if len(values) < 4 or len(values) % 2:
        raise InputError(f"{len(values) + 1} values; a row is a class, then cx cy w h or the x y pairs of a polygon")
    if abs(largest := max(values, key=abs)) >= 2:
        raise InputError(f"a coordinate is {largest:g}; they must be fractions of the image's size, not pixels")
    if len(values) > 4:
        return enclosing(values)
    x, y, width, height = values
    if width < 0 or height < 0:
        raise InputError("the width or height is negative")
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
