"""From what label files say to a `Dataset`: the part of reading that is the same for every format."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

from scenewise.boxes import areas, clip
from scenewise.dataset import Dataset, Labels, Sample
from scenewise.errors import InputError
from scenewise.io.finder import ImageFinder
from scenewise.io.images import Header, read_header
from scenewise.io.names import counted, examples
from scenewise.io.splits import split_named

Splits: TypeAlias = dict[str, Callable[[ImageFinder], Dataset]]
"""What a format finds at a path: a function that reads each split. It is empty where the format does not apply."""
NO_BOXES = Labels([], [])


@dataclass(frozen=True, eq=False)
class Record:
    """What the label file `source` says about one image.

    `name` is the image's path as written, or its stem, and `alias` another to try. `size` is the stated width and
    height, or zeros. With `fractions` the boxes are in units of the image's size. `remarks` become notes.
    """

    source: Path
    name: str
    labels: Labels
    size: tuple[int, int] = (0, 0)
    alias: str = ""
    id: int | str | None = None
    fractions: bool = False
    remarks: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Located:
    """A record, the folder in which its image was sought, and the files there that can be it."""

    record: Record
    folder: Path
    matches: Sequence[Path]


def locate(records: Sequence[Record], finder: ImageFinder, split: str) -> list[Located]:
    """Look for each record's image, by its name and then by its alias."""
    names = defaultdict(list)
    for record in records:
        names[record.source.parent].extend(_names(record))
    folders = {labels: finder.folder_for(labels, split_named(split), own) for labels, own in names.items()}
    located = []
    for record in records:
        folder = folders[record.source.parent]
        found = [finder.find(folder, name) for name in _names(record)]
        located.append(Located(record, folder, next((matches for matches in found if len(matches) == 1), found[0])))
    return located


def image_folders(located: Iterable[Located]) -> list[Path]:
    """Return the folders in which images were found."""
    return list(dict.fromkeys(item.folder for item in located if item.matches))


def assemble(classes: Sequence[str], located: Sequence[Located], sources: Iterable[Path] = ()) -> Dataset:
    """Return the data set, with sizes from the images' headers and one note for each kind of oddity."""
    folders = image_folders(located)
    root = Path(os.path.commonpath(folders)) if folders else Path()
    samples: dict[str, Sample] = {}
    skipped = []
    remarks = defaultdict(list)
    for item in located:
        record = item.record
        try:
            path = _only_match(item)
            sample, seen = _on_image(record, path, read_header(path), root)
        except InputError as error:
            if record.fractions and len(record.labels):
                skipped.append(f"{record.source}: {error}")
                continue
            name = item.matches[0].name if len(item.matches) == 1 and "/" not in record.name else record.name
            sample, seen = Sample(name, None, *record.size, record.labels, record.id), []
            if name in samples and record.id is None:  # namesakes in two folders of labels
                sample = replace(sample, name=f"{record.source.parent.name}/{name}")
            remarks["images that are missing or unreadable"].append(str(error))
        if sample.name in samples:
            raise InputError(f"{record.source}: the image {sample.name} is listed twice")
        samples[sample.name] = sample
        for remark in (*record.remarks, *seen):
            remarks[remark].append(sample.name)
    notes = tuple(counted(remark, names) for remark, names in remarks.items())
    read = dict.fromkeys([*sources, *(item.record.source for item in located)])
    return Dataset(tuple(classes), tuple(samples.values()), notes, tuple(skipped), tuple(read))


def _names(record: Record) -> list[str]:
    return [record.name, record.alias] if record.alias else [record.name]


def _only_match(item: Located) -> Path:
    if not item.matches:
        raise InputError(f"no image {item.record.name} in {item.folder}")
    if len(item.matches) > 1:
        raise InputError(f"{item.record.name} can be any of {examples(item.matches)}")
    return item.matches[0]


def _on_image(record: Record, path: Path, header: Header, root: Path) -> tuple[Sample, list[str]]:
    labels, size, remarks = record.labels, header[:2], []
    if record.fractions:
        labels = Labels(labels.xyxy * [*size, *size], labels.class_ids)
    elif all(record.size) and record.size != size:
        if record.size == header.stored_size:
            labels = replace(labels, xyxy=header.turn_upright(labels.xyxy))
            remarks.append("images labelled before their EXIF rotation, whose boxes were turned with them")
        else:
            remarks.append("images of another size than their labels state, whose boxes are kept as written")
    if (areas(clip(labels.xyxy, *size)) == 0).any():
        remarks.append("images with a box that has no area inside the image")
    name = path.relative_to(root).as_posix() if path.is_relative_to(root) else record.name
    return Sample(name, path, *size, labels, record.id), remarks
