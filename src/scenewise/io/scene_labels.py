"""A CSV that says which scene or place each image shows: a `file` column, and label columns."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from scenewise.dataset import Dataset
from scenewise.errors import InputError
from scenewise.io.cells import text_cell
from scenewise.io.csv import FILE_COLUMN, find_columns, named_cells, read_table
from scenewise.io.images import is_image_name
from scenewise.io.join import images_by_name
from scenewise.io.names import class_name, clean_name, counted, examples
from scenewise.io.text import at

_KNOWN = {**FILE_COLUMN, "scene": ()}


class LabelledFile(NamedTuple):
    """One row: its `line` in the CSV, the `file` with forward slashes, and a `label` that is empty if it has none."""

    line: int
    file: str
    label: str


def read_labelled_files(csv_path: str | os.PathLike[str], column: str | None = None) -> list[LabelledFile]:
    """Return the rows in their order. A file can come again, but not with another label.

    The label is in `column`, or else in `scene`, or else in the only other column. Labels that differ only in case are
    one, spelled as it first was.
    """
    rows, name = read_label_column(Path(csv_path), column)
    if not any(row.label for row in rows):
        raise InputError(f"{Path(csv_path)}: no row has a label in the column {name}")
    return rows


def read_label_column(path: Path, column: str | None) -> tuple[list[LabelledFile], str]:
    """Return the rows as `read_labelled_files` does, even if none has a label, and the column's name."""
    header, lines = _table(path)
    with at(path):
        columns = _columns(header, column)
    table = list(named_cells(path, header, lines, columns))
    labels = spelled_alike(class_name(_unguarded(cells["label"])) for _, cells in table)
    rows = [
        LabelledFile(line, _file(path, line, cells), label) for (line, cells), label in zip(table, labels, strict=True)
    ]
    earlier: dict[str, LabelledFile] = {}
    for row in rows:
        if row.label and (rival := earlier.setdefault(row.file, row)).label != row.label:
            raise InputError(
                f"{path}, line {row.line}: {row.file} is {row.label!r} here, but {rival.label!r} on line {rival.line}"
            )
    return rows, header[columns["label"]]


def spelled_alike(labels: Iterable[str], known: Iterable[str] = ()) -> tuple[str, ...]:
    """Give labels that differ only in case one spelling: the `known` one, or else the first."""
    spellings = {name.casefold(): name for name in known}
    return tuple(spellings.setdefault(label.casefold(), label) for label in labels)


def read_listed_files(csv_path: Path) -> tuple[list[str], list[str]]:
    """Return each row's file, and the names of the other columns, of which there may be none."""
    header, lines = _table(csv_path)
    with at(csv_path):
        file, others = _file_column(header)
    rows = named_cells(csv_path, header, lines, {"file": file})
    return [_file(csv_path, line, cells) for line, cells in rows], list(others.values())


def with_scenes(dataset: Dataset, csv_path: str | os.PathLike[str]) -> Dataset:
    """Return the set with each image's `scene` from a CSV, and notes on what did not join."""
    path = Path(csv_path)
    scenes = {row.file: row.label for row in read_labelled_files(path) if row.label}
    with at(path):
        positions, _ = images_by_name(list(scenes), dataset.samples)
    files = {int(position): file for file, position in zip(scenes, positions, strict=True) if position >= 0}
    if not files:
        ours = examples(sample.name for sample in dataset.samples)
        raise InputError(f"{path}: none of its files is a labelled image: it has {examples(scenes)}; they are {ours}")
    samples = [
        replace(sample, scene=scenes[files[i]]) if i in files else sample for i, sample in enumerate(dataset.samples)
    ]
    findings = {
        f"images that {path} gives no scene": [sample.name for i, sample in enumerate(samples) if i not in files],
        f"rows of {path} that name no labelled image, left out": [
            file for file, position in zip(scenes, positions, strict=True) if position < 0
        ],
        # Splits often number their images alike, so another split's CSV would join without a fault.
        f"rows of {path} that name a file elsewhere, and are taken for the labelled image of the same name": [
            file for i, file in files.items() if _is_another(path.parent / file, samples[i].path)
        ],
    }
    notes = [counted(what, names) for what, names in findings.items() if names]
    return replace(dataset, samples=tuple(samples), notes=(*dataset.notes, *notes), sources=(*dataset.sources, path))


def _table(path: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    _, lines, start = read_table(path, _KNOWN)
    first = lines[0][1]
    if len(first) <= 2 and is_image_name(first[0]):
        return ["file", "scene"][: len(first)], lines
    return lines[start][1], lines[start + 1 :]


def _unguarded(cell: str) -> str:
    """Take off a leading apostrophe only where `text_cell` would have put one."""
    rest = cell.removeprefix("'")
    return rest if text_cell(rest) != text_cell(rest, guard="") else cell


def _file(path: Path, line: int, cells: dict[str, str]) -> str:
    if not (file := clean_name(cells["file"])):
        raise InputError(f"{path}, line {line}: the file is missing")
    return file


def _file_column(header: list[str]) -> tuple[int, dict[int, str]]:
    """Return where the files are, and the other columns by position."""
    known = find_columns(header, _KNOWN)
    if "filename" not in known:
        raise InputError(f"no column file; the columns are {', '.join(header):.300}")
    return known["filename"], {index: name for index, name in enumerate(header) if name and index != known["filename"]}


def _columns(header: list[str], column: str | None) -> dict[str, int]:
    file, others = _file_column(header)
    listed = f"{', '.join(others.values()) or 'none':.300}"
    if column is not None:
        chosen = [index for index, name in others.items() if name.casefold() == column.strip().casefold()]
    else:
        chosen = [index for index, name in others.items() if "scene" in find_columns([name], _KNOWN)] or list(others)
    if len(chosen) != 1:
        wanted = "one column scene, or just one label column" if column is None else f"one column {column}"
        raise InputError(f"it needs {wanted}; besides the files it has {listed}")
    return {"file": file, "label": chosen[0]}


def _is_another(named: Path, image: Path | None) -> bool:
    try:
        return image is not None and not named.samefile(image)
    except (OSError, ValueError):
        return False
