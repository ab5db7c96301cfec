"""PLACES: a folder with a subfolder for each label, or a CSV that lists a walk."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

from scenewise.errors import InputError
from scenewise.io.clips import Item, as_items
from scenewise.io.csv import find_columns
from scenewise.io.folders import absolute
from scenewise.io.images import is_image_name
from scenewise.io.inputs import find_inputs
from scenewise.io.names import class_name, counted, examples, image_stem
from scenewise.io.scene_labels import read_label_column, read_listed_files, spelled_alike
from scenewise.io.splits import WHOLE, split_named
from scenewise.io.video import is_video_name, wanted_frames

NO_CATEGORY = "none"
_LABEL_COLUMNS = ("place", "scene", "label")


@dataclass(frozen=True)
class Places:
    """Images in order, which may be a walk if they were `listed` in a CSV.

    `truth` has a name for each image, or "", under "label" and "category", and `columns` says where a CSV had them.
    """

    items: tuple[Item, ...]
    truth: dict[str, tuple[str, ...]]
    listed: bool = False
    columns: dict[str, str] = field(default_factory=dict)
    sources: tuple[Path, ...] = ()
    skipped: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def originals(self) -> list[Path]:
        """Return every file that it is made of, which no output may replace."""
        return [*self.sources, *dict.fromkeys(item.video or item.path for item in self.items)]


def read_places(
    path: str | os.PathLike[str], label: str | None = None, category: str | None = None, every: int = 1
) -> Places:
    """Return labelled images to learn from.

    A CSV's labels are in the column `label`, or else place, scene or label, or else its only other one. Its categories
    are in the column `category`, or else the one of that name.
    """
    if absolute(path).is_dir():
        if label is not None or category not in (None, NO_CATEGORY):
            raise InputError(f"{path} is a folder, whose subfolders are the labels; only a CSV has columns to choose")
        return _read_folders(absolute(path), every)
    if is_image_name(os.fspath(path)) or is_video_name(os.fspath(path)):
        raise InputError(f"{path} has no labels; give a folder with a subfolder for each, or a CSV with a column file")
    _, others = read_listed_files(absolute(path))
    if label is None and (label := usual_label(others)) is None:
        raise InputError(f"{path}: choose the labels' column with --label; it has {', '.join(others) or 'none':.300}")
    if category is None and not column_among([label], "category"):
        category = column_among(others, "category")
    columns = {"label": label} | ({} if category in (None, NO_CATEGORY) else {"category": str(category)})
    places = read_walk(path, columns, every)
    if "label" not in places.truth:
        raise InputError(f"{path}: no row has a label in the column {label}")
    return places


def read_walk(path: str | os.PathLike[str], columns: dict[str, str], every: int = 1) -> Places:
    """Return each `every`th row of a CSV, with the truth in these columns. Files are relative to the CSV.

    An empty column is no truth, and a row that names a whole video is skipped.
    """
    wanted_frames(every)
    source = absolute(path)
    if not (files := read_listed_files(source)[0]):
        raise InputError(f"{path} lists no images")
    items = as_items((file, source.parent / file) for file in files)
    stated = {question: read_label_column(source, column)[0] for question, column in columns.items()}
    filled = {question: columns[question] for question, rows in stated.items() if any(row.label for row in rows)}
    notes = [
        f"the column {columns[question]} is empty, so it is not used" for question in columns if question not in filled
    ]
    faults = {row: whole_video_fault(items[row].path) for row in range(0, len(items), every)}
    kept = [row for row, fault in faults.items() if not fault]
    truth = {question: tuple(stated[question][row].label for row in kept) for question in filled}
    sources = (source, *dict.fromkeys(item.video or item.path for item in items))
    skipped = tuple(filter(None, faults.values()))
    return Places(tuple(items[row] for row in kept), truth, True, filled, sources, skipped, tuple(notes))


def whole_video_fault(path: str | os.PathLike[str]) -> str:
    """Return what to say of a video that is named where one image belongs, and "" for any other file."""
    name = os.fspath(path)
    return (
        f"{name} is a video, not an image; list its frames, or give it to `places` as an input"
        if is_video_name(name)
        else ""
    )


def walk_columns(path: str | os.PathLike[str]) -> list[str] | None:
    """Return the label columns of a CSV that lists images, and None for anything else, a CSV of boxes included."""
    if absolute(path).suffix.lower() not in (".csv", ".tsv") or absolute(path).is_dir():
        return None
    _, others = read_listed_files(absolute(path))
    return None if find_columns(others, {"xmin": ("x1",)}) else others


def usual_label(columns: Sequence[str]) -> str | None:
    """Return the column that holds the labels, where that is clear."""
    rest = [column for column in columns if column != column_among(columns, "category")] or columns
    return column_among(columns, *_LABEL_COLUMNS) or (rest[0] if len(rest) == 1 else None)


def column_among(columns: Sequence[str], *names: str) -> str | None:
    """Return the first of the names that is a column, as the file spells it."""
    return next((column for name in names for column in columns if column.casefold() == name.strip().casefold()), None)


def folder_labels(items: Sequence[Item]) -> tuple[str, ...]:
    """Return the first folder in each image's name, or "". Those that differ only in case are one."""
    return spelled_alike(map(_first_folder, items))


def merged_folders(items: Sequence[Item]) -> tuple[str, ...]:
    """Return a note if `folder_labels` takes several folders for one."""
    pairs = dict.fromkeys(zip(map(_first_folder, items), folder_labels(items), strict=True))
    merged = [f"{folder} as {label}" for folder, label in pairs if folder != label]
    return (counted("folders that differ from another only in case, and count as it", merged),) if merged else ()


def find_cuts(items: Sequence[Item]) -> list[bool]:
    """Return whether each image starts a clip: another video, or another folder or name whose count starts again.

    Where that would leave most images alone, as with random names, only videos are told apart.
    """
    by_name = [_is_cut(*pair) for pair in pairwise(items)]
    by_video = [before.video != item.video for before, item in pairwise(items)]
    return [True, *(by_video if 2 * sum(by_name) > len(by_name) else by_name)][: len(items)]


def _first_folder(item: Item) -> str:
    return class_name(item.name.partition("/")[0]) if "/" in item.name else ""


def _is_cut(before: Item, item: Item) -> bool:
    if before.video or item.video:
        return before.video != item.video
    (old_name, old_number), (name, number) = _counted_name(before), _counted_name(item)
    return name != old_name and number <= old_number


def _counted_name(item: Item) -> tuple[str, int]:
    """Return the path without the last number in the file's name, and that number."""
    stem = image_stem(item.path.name)
    parts = re.fullmatch(r"(.*?)([0-9]+)([^0-9]*)", stem)
    return (f"{item.path.parent}/{parts[1]}{parts[3]}", int(parts[2])) if parts else (str(item.path.parent), 0)


def _read_folders(folder: Path, every: int) -> Places:
    inputs = find_inputs([folder], every=every)
    labels = folder_labels(inputs.items)
    names = [name for name in dict.fromkeys(labels) if name]
    if not names:
        raise InputError(f"{folder} has no subfolders of images; it needs one for each label, or give a CSV")
    if all(split_named(name) != WHOLE and len(name.split()) == 1 for name in names):
        raise InputError(f"{folder} holds the splits {examples(names)}; name one, such as {folder / names[-1]}")
    places = Places(inputs.items, {"label": labels}, sources=tuple(inputs.originals()), skipped=inputs.skipped)
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    used = {item.name.partition("/")[0] for item in inputs.items}
    findings = {
        "folders with no images, which are not labels": [e.name for e in entries if e.is_dir() and e.name not in used],
        "CSV files that were not read, as the subfolders are the labels": [
            entry.name for entry in entries if entry.suffix.lower() == ".csv"
        ],
    }
    notes = [counted(what, found) for what, found in findings.items() if found]
    return replace(places, notes=(*merged_folders(inputs.items), *notes))
