"""From what label files say to a `Dataset`: the part of reading that is the same for every format."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from scenewise.arrays import Floats
from scenewise.boxes import areas, clip
from scenewise.dataset import Dataset, Labels, Sample
from scenewise.errors import InputError
from scenewise.io.embedded import named_path
from scenewise.io.finder import ImageFinder
from scenewise.io.folders import natural_key
from scenewise.io.images import Header, list_images, read_header
from scenewise.io.names import counted, examples, image_stem
from scenewise.io.splits import split_named

Splits: TypeAlias = dict[str, Callable[[ImageFinder], Dataset]]
"""What a format finds at a path: a function that reads each split. It is empty where the format does not apply."""
NO_BOXES = Labels([], [])
NO_IMAGE = "images that are missing or unreadable"
FLAT_BOX = "images with a box that has no area inside the image"
SCORED = "images whose boxes have scores, so they may be predictions rather than labels"


@dataclass(frozen=True, eq=False)
class Record:
    """What the label file `source` says about one image.

    `name` is the image's path as written, or its stem, and `alias` another to try. `size` is the stated width and
    height, or zeros. With `fractions` the boxes are in units of the image's size. `remarks` become notes.
    A format that declares no classes gives each box's in `class_names`. `tags` are names too.
    `embedded` is a file name for the copy of the image that `source` holds, if any, which serves if there is no other.
    """

    source: Path
    name: str
    labels: Labels
    size: tuple[int, int] = (0, 0)
    alias: str = ""
    id: int | str | None = None
    fractions: bool = False
    remarks: tuple[str, ...] = ()
    class_names: tuple[str, ...] = ()
    partial: bool = False
    tags: tuple[str, ...] = ()
    embedded: str = ""


@dataclass(frozen=True, eq=False)
class Located:
    """A record, the folder in which its image was sought, and the files there that can be it."""

    record: Record
    folder: Path
    matches: Sequence[Path]


Parser: TypeAlias = Callable[[Path], Sequence[Record]]


def read_per_split(parse: Parser, file: Path, everything: Sequence[Path], finder: ImageFinder) -> Dataset:
    """Read a split that has one label file, of a format that declares no classes."""
    records = parse(file)
    classes = _classes_of_all(parse, {file: records}, everything)
    return assemble(classes, locate(records, finder, split_named(file.stem, file.parent.name)))


def read_per_image(
    parse: Parser, kind: str, files: Sequence[Path], everything: Sequence[Path], split: str, finder: ImageFinder
) -> Dataset:
    """Read a split that has a `kind` of label file for each image. An image with none has not been labelled yet."""
    parsed = {file: parse(file) for file in files}
    located = locate([record for records in parsed.values() for record in records], finder, split)
    dataset = assemble(_classes_of_all(parse, parsed, everything), located)
    taken = {path for item in located for path in item.matches}
    elsewhere = {file.stem for file in everything if file not in parsed}
    folders = image_folders(located)
    root = _common(folders)
    images = dict.fromkeys(path for folder in folders for path in list_images(folder) if path not in taken)
    unused = {
        f"images with no {kind} file, which are not used": [
            path.relative_to(root).as_posix() for path in images if path.stem not in elsewhere
        ],
        f"{kind} files of another kind, which are not used": [file.name for file in files if not parsed[file]],
    }
    return replace(dataset, notes=(*dataset.notes, *(counted(*pair) for pair in unused.items() if pair[1])))


def class_names(records: Iterable[Record]) -> list[str]:
    """Return the classes that have boxes, by name."""
    return sorted({name for record in records for name in record.class_names}, key=natural_key)


def own_image(file: Path, stated: str) -> tuple[str, str]:
    """Return the name and the alias of the image of a label file, which may state a stale one."""
    if image_stem(stated) == file.stem:
        return stated, ""
    # A stale name is often the image of the label file that this one was copied from.
    return file.stem, "" if os.path.lexists(file.parent / f"{image_stem(stated)}{file.suffix}") else stated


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
        matches = next((matches for matches in found if len(matches) == 1), found[0])
        outside = len(matches) == 1 and not matches[0].is_relative_to(folder)
        if record.embedded and not matches:
            record, matches = replace(record, name=record.embedded), [record.source]
        located.append(Located(record, matches[0].parent if outside else folder, matches))
    return located


def image_folders(located: Iterable[Located]) -> list[Path]:
    """Return the folders in which images were found."""
    return list(dict.fromkeys(item.folder for item in located if item.matches))


def assemble(classes: Sequence[str], located: Sequence[Located], sources: Iterable[Path] = ()) -> Dataset:
    """Return the data set, with sizes from the images' headers and one note for each kind of oddity."""
    root = _common(image_folders(located))
    samples: dict[str, Sample] = {}
    skipped = []
    remarks = defaultdict(list)
    class_ids = {name: index for index, name in enumerate(classes)}
    for item in located:
        record = item.record
        if record.class_names:
            labels = replace(record.labels, class_ids=np.array([class_ids[name] for name in record.class_names]))
            record = replace(record, labels=labels)
        try:
            path = _only_match(item)
            sample, seen = _on_image(record, path, read_header(path), root)
        except InputError as error:
            if record.fractions and len(record.labels):
                skipped.append(f"{record.source}: {error}")
                continue
            is_plain = len(item.matches) == 1 and "/" not in record.name
            name = named_path(item.matches[0], record.name).name if is_plain else record.name
            sample, seen = Sample(name, None, *record.size, record.labels, record.id), []
            if name in samples and record.id is None:  # namesakes in two folders of labels
                sample = replace(sample, name=f"{record.source.parent.name}/{name}")
            remarks[NO_IMAGE].append(str(error))
        if sample.name in samples:
            raise InputError(f"{record.source}: the image {sample.name} is listed twice")
        tags = sorted({class_ids[tag] for tag in record.tags if tag in class_ids})
        samples[sample.name] = replace(sample, partial=record.partial, tags=tuple(tags))
        if strays := [tag for tag in record.tags if tag not in class_ids]:
            remarks["images with tags that name no class with boxes, which are not used"].append(
                f"{sample.name} as {strays[0]!r}"
            )
        for remark in (*record.remarks, *seen):
            remarks[remark].append(sample.name)
    notes = tuple(counted(remark, names) for remark, names in remarks.items())
    read = dict.fromkeys([*sources, *(item.record.source for item in located)])
    return Dataset(tuple(classes), tuple(samples.values()), notes, tuple(skipped), tuple(read))


def _classes_of_all(parse: Parser, parsed: dict[Path, Sequence[Record]], everything: Sequence[Path]) -> list[str]:
    """Taking the classes from every split gives each split the same ones. Another split's faults are not this one's."""

    def records() -> Iterator[Record]:
        for file in everything:
            with suppress(InputError):
                yield from parsed[file] if file in parsed else parse(file)

    return class_names(records())


def _common(folders: Sequence[Path]) -> Path:
    return Path(os.path.commonpath(folders)) if folders else Path()


def _names(record: Record) -> list[str]:
    return [record.name, record.alias] if record.alias else [record.name]


def _only_match(item: Located) -> Path:
    if not item.matches:
        raise InputError(f"no image {item.record.name} in {item.folder}")
    if len(item.matches) > 1:
        raise InputError(f"{item.record.name} can be any of {examples(item.matches)}")
    return item.matches[0]


def _in_pixels(fractions: Floats, size: tuple[int, int]) -> Floats:
    """An edge that is whole but for the fractions' six decimals is made whole, or their rounding would move AP."""
    sides = np.array([*size, *size])
    edges = fractions * sides
    return np.asarray(np.where(abs(edges - edges.round()) < 1e-6 * sides, edges.round(), edges))


def _on_image(record: Record, path: Path, header: Header, root: Path) -> tuple[Sample, list[str]]:
    labels, size, remarks = record.labels, header[:2], []
    if record.fractions:
        labels = Labels(_in_pixels(labels.xyxy, size), labels.class_ids, labels.crowd, labels.difficult)
    elif all(record.size) and record.size != size:
        if record.size == header.stored_size:
            labels = replace(labels, xyxy=header.turn_upright(labels.xyxy))
            remarks.append("images labelled before their EXIF rotation, whose boxes were turned with them")
        else:
            remarks.append("images of another size than their labels state, whose boxes are kept as written")
    if (areas(clip(labels.xyxy, *size)) == 0).any():
        remarks.append(FLAT_BOX)
    name = named_path(path, record.name).relative_to(root).as_posix() if path.is_relative_to(root) else record.name
    return Sample(name, path, *size, labels, record.id), remarks
