"""TensorFlow-style CSV: one file for each split, with a row for each box."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from scenewise.dataset import Dataset, Labels
from scenewise.errors import InputError
from scenewise.io.finder import ImageFinder
from scenewise.io.folders import natural_key
from scenewise.io.images import is_image_name
from scenewise.io.names import class_name, clean_name
from scenewise.io.records import Record, Splits, assemble, locate
from scenewise.io.splits import split_named, split_per_file
from scenewise.io.text import at, number, read_bytes, read_text

# The customary columns in their customary order, each with its other names.
_COLUMNS = {
    "filename": ("file", "image", "imagename", "imagepath", "filepath", "path"),
    "width": ("imagewidth",),
    "height": ("imageheight",),
    "class": ("label", "classname", "labelname", "category"),
    "xmin": ("x1",),
    "ymin": ("y1",),
    "xmax": ("x2",),
    "ymax": ("y2",),
}
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_GROUPED = re.compile(r"[1-9]\.\d{3}")
_Lines = list[tuple[int, list[str]]]
_Known = Mapping[str, Sequence[str]]

FILE_COLUMN = {"filename": _COLUMNS["filename"]}


class Table(NamedTuple):
    """The `lines` that are not blank, as numbers and trimmed cells, and which of them is most like a header."""

    separator: str
    lines: _Lines
    start: int


class _Row(NamedTuple):
    image: str
    size: tuple[int, int]
    label: str
    edges: list[float]


def find_splits(path: Path, files: Sequence[Path]) -> Splits:
    """Return a reader for the table that was named, or for each table of boxes in the folder."""
    found = [file for file in files if file.suffix.lower() in (".csv", ".tsv")]
    if path.is_file():
        return {"": partial(_read, path, found)} if found else {}
    found = [file for file in found if re.search(rb"(?i)\b(x.?min|x1)\b", read_bytes(file, 4000))]
    return {name: partial(_read, file, found) for name, file in split_per_file(path, found).items()}


def _read(path: Path, everything: Sequence[Path], finder: ImageFinder) -> Dataset:
    rows = _rows(path)
    names = {row.label for row in rows}
    for other in set(everything) - {path}:  # so that every split has the same classes
        with suppress(InputError):
            names.update(row.label for row in _rows(other))
    classes = sorted(names - {""}, key=natural_key)
    by_image = defaultdict(list)
    for row in rows:
        by_image[row.image].append(row)
    records = []
    for image, own in by_image.items():
        boxes = [row for row in own if row.label]
        labels = Labels([row.edges for row in boxes], [classes.index(row.label) for row in boxes])
        records.append(Record(path, image, labels, own[0].size))
    return assemble(classes, locate(records, finder, split_named(path.stem, path.parent.name)))


def read_table(path: Path, known: _Known) -> Table:
    """Split a file at the commas, semicolons or tabs that show the most `known` columns, each with its other names."""
    text = read_text(path)
    with at(path):
        readings = {separator: _split(text, separator) for separator in ",;\t"}
        separator = max(readings, key=lambda separator: _recognised(readings[separator], known))
        if not (lines := readings[separator]):
            raise InputError("the file is empty")
    start = max(range(len(lines[:20])), key=lambda start: _recognised(lines[start : start + 1], known))
    return Table(separator, lines, start)


def find_columns(header: Sequence[str], known: _Known) -> dict[str, int]:
    """Return where the `known` columns are, whatever their case and punctuation."""
    words = [re.sub(r"[^a-z0-9]", "", cell.lower()) for cell in header]
    found = {name: [words.index(word) for word in (name, *more) if word in words] for name, more in known.items()}
    return {name: places[0] for name, places in found.items() if places}


def named_cells(
    path: Path, header: list[str], lines: _Lines, columns: Mapping[str, int]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each line's number and its cells in these `columns`."""
    for line, cells in lines:
        if cells != header:  # files that were joined repeat their header
            if any(cells[len(header) :]):
                raise InputError(f"{path}, line {line}: {len(cells)} values for {len(header)} columns")
            yield line, {name: "".join(cells[index : index + 1]) for name, index in columns.items()}


def _rows(path: Path) -> list[_Row]:
    table = read_table(path, _COLUMNS)
    with at(path):
        header, lines = _header(table.lines, table.start)
    rows = []
    for line, named in named_cells(path, header, lines, find_columns(header, _COLUMNS)):
        with at(f"{path}, line {line}"):
            # Where spreadsheets separate with semicolons, they also group thousands with points.
            if table.separator == ";" and (grouped := list(filter(_GROUPED.fullmatch, named.values()))):
                raise InputError(f"{grouped[0]!r} can be read in two ways; use a decimal comma and no grouping")
            rows.append(_row(named))
    if 0 < max((edge for row in rows for edge in row.edges), default=0) <= 1:
        raise InputError(f"{path}: every corner is at most 1; they must be pixels, not fractions")
    return rows


def _split(text: str, separator: str) -> _Lines:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}") from error
    return [(line, cells) for line, cells in lines if any(cells)]


def _recognised(lines: _Lines, known: _Known) -> tuple[int, int]:
    return max(((len(find_columns(cells, known)), len(cells)) for _, cells in lines[:20]), default=(0, 0))


def _header(lines: _Lines, start: int) -> tuple[list[str], _Lines]:
    """Return the header, which can stand under a title or be absent, and the lines after it."""
    header = lines[start][1]
    # With no header, only the class's place among the numbers tells this layout from its lookalikes.
    if len(header) == len(_COLUMNS) and is_image_name(header[0]) and re.search(r"[^\d.,]", header[3]):
        return list(_COLUMNS), [(line, cells) for line, cells in lines if len(cells) > 1]
    if missing := [name for name in ("filename", "class", *_CORNERS) if name not in find_columns(header, _COLUMNS)]:
        raise InputError(
            f"not a format scenewise reads: no column {', '.join(missing)}; the columns are {', '.join(header):.300}"
        )
    return header, lines[start + 1 :]


def _row(cells: dict[str, str]) -> _Row:
    if not cells["filename"]:
        raise InputError("filename is missing")
    width, height = (round(number(cells.get(side) or "0", side)) for side in ("width", "height"))
    edges = []
    # A row with only an image's name is an image with no objects.
    if any(cells[name] for name in ("class", *_CORNERS)) or not is_image_name(cells["filename"]):
        edges = [number(cells[name], name) for name in _CORNERS]
        if not cells["class"]:
            raise InputError("class is missing")
        if edges[2] < edges[0] or edges[3] < edges[1]:
            raise InputError("xmax or ymax is less than xmin or ymin; they are the far corner, not a width and height")
    return _Row(clean_name(cells["filename"]), (width, height), class_name(cells["class"]), edges)
