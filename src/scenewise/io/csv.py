"""CSV with one file for each split and a row for each box: TensorFlow's custom, Open Images and their lookalikes."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import dropwhile, islice
from pathlib import Path
from typing import NamedTuple

from scenewise.errors import InputError
from scenewise.io.folders import list_files
from scenewise.io.images import is_image_name
from scenewise.io.names import class_name, clean_name
from scenewise.io.records import SCORED, Record, Splits, read_per_split
from scenewise.io.shapes import Shape, record_of
from scenewise.io.splits import split_per_file, with_empty
from scenewise.io.text import at, check_grouping, each_line, flag, number, read_start, read_text

# Each column with its other names.
_COLUMNS = {
    "filename": ("file", "image", "imagename", "imagepath", "filepath", "path", "imageid"),
    "width": ("imagewidth",),
    "height": ("imageheight",),
    "class": ("label", "classname", "labelname", "category"),
    "xmin": ("x1", "bboxx"),
    "ymin": ("y1", "bboxy"),
    "xmax": ("x2",),
    "ymax": ("y2",),
    "bboxwidth": ("boxwidth",),
    "bboxheight": ("boxheight",),
    "isgroupof": ("iscrowd",),
    "difficult": (),
    "score": (),
}
_OPEN_IMAGES = {"imageid": (), "labelname": ()}
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_CORNER_AND_SIZE = ("xmin", "ymin", "bboxwidth", "bboxheight")
# With no header, only the places of the image and the class among the numbers tell these apart.
_HEADERLESS = (
    ("filename", "width", "height", "class", *_CORNERS),  # TensorFlow
    ("filename", *_CORNERS, "class"),  # keras-retinanet
    ("class", *_CORNER_AND_SIZE, "filename", "width", "height"),  # make-sense
)
_Lines = list[tuple[int, list[str]]]
_Known = Mapping[str, Sequence[str]]

FILE_COLUMN = {"filename": _COLUMNS["filename"]}
_HEADER = re.compile(r"(?im)^.*\b(x.?min|x1|bbox.?x)\b.*")


class Table(NamedTuple):
    """The `lines` that are not blank, as numbers and trimmed cells, and which of them is most like a header."""

    separator: str
    lines: _Lines
    start: int


@dataclass(frozen=True)
class LongTable:
    """The lines of a `Table`, but for the first `skipped`. They are read from the file each time, and never held."""

    path: Path
    separator: str
    skipped: int = 0

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        return islice(_cells(each_line(self.path), self.separator, f"{self.path}: "), self.skipped, None)


class _Row(NamedTuple):
    image: str
    size: tuple[int, int]
    label: str
    shape: Shape | None


def find_splits(path: Path, files: Sequence[Path]) -> Splits:
    """Return a reader for the table that was named, or for each table of boxes in the folder."""
    found = [file for file in files if file.suffix.lower() in (".csv", ".tsv")]
    if not path.is_file():
        found = with_empty(path, [file for file in found if _holds_labels(read_start(file))], found)
    return {
        name: partial(read_per_split, read_records, file, found) for name, file in split_per_file(path, found).items()
    }


def read_table(path: Path, known: _Known) -> Table:
    """Split a file at the commas, semicolons or tabs that show the most `known` columns, each with its other names."""
    text = read_text(path)

    def split(separator: str) -> Iterator[tuple[int, list[str]]]:
        return _cells(io.StringIO(text, newline=None), separator, f"{path}: ")

    head = _head(path, known, split)
    return head._replace(lines=list(split(head.separator)))


def read_head(path: Path, known: _Known) -> Table:
    """Return `read_table` with only the first lines, among which is the header."""
    return _head(path, known, partial(LongTable, path))


def _head(path: Path, known: _Known, split: Callable[[str], Iterable[tuple[int, list[str]]]]) -> Table:
    readings = {separator: list(islice(split(separator), 20)) for separator in ",;\t"}
    separator = max(readings, key=lambda separator: _recognised(readings[separator], known))
    if not (lines := readings[separator]):
        raise InputError(f"{path}: the file is empty")
    start = max(range(len(lines)), key=lambda start: _recognised(lines[start : start + 1], known))
    return Table(separator, lines, start)


def find_columns(header: Sequence[str], known: _Known) -> dict[str, int]:
    """Return where the `known` columns are, whatever their case and punctuation."""
    words = [re.sub(r"[^a-z0-9]", "", cell.lower()) for cell in header]
    found = {name: [words.index(word) for word in (name, *more) if word in words] for name, more in known.items()}
    return {name: places[0] for name, places in found.items() if places}


def named_cells(
    path: Path, header: list[str], lines: Iterable[tuple[int, list[str]]], columns: Mapping[str, int]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each line's number and its cells in these `columns`."""
    for line, cells in lines:
        if cells != header:  # files that were joined repeat their header
            if any(cells[len(header) :]):
                raise InputError(f"{path}, line {line}: {len(cells)} values for {len(header)} columns")
            yield line, {name: "".join(cells[index : index + 1]) for name, index in columns.items()}


def holds_detections(path: Path) -> bool:
    """Return whether this is a table of boxes that `find_splits` passes over for its scores."""
    return (
        path.suffix.lower() == ".csv" and bool(_HEADER.search(start := read_start(path))) and not _holds_labels(start)
    )


def _holds_labels(start: str) -> bool:
    if header := _HEADER.search(start):
        return not re.search(r"(?i)\bscore\b", header[0])  # predictions are often saved beside labels
    return any(_layout(_split(start, separator)) for separator in ",;\t")


def read_records(path: Path) -> list[Record]:
    """Return what a table says about each image."""
    table = read_table(path, _COLUMNS)
    with at(path):
        header, lines = _header(table.lines, table.start)
    columns, fractions = find_columns(header, _COLUMNS), len(find_columns(header, _OPEN_IMAGES)) == 2
    if table.separator != "," and not fractions:
        with at(path):
            check_grouping(
                lines, [columns[name] for name in (*_box_columns(columns), "width", "height") if name in columns]
            )
    meanings = _descriptions(path.parent) if fractions else {}
    by_image = defaultdict(list)
    for line, cells in named_cells(path, header, lines, columns):
        with at(f"{path}, line {line}"):
            cells["class"] = meanings.get(cells["class"], cells["class"])
            row = _row(cells, fractions)
        by_image[row.image].append(row)
    corners = (edge for rows in by_image.values() for row in rows if row.shape for edge in row.shape.edges)
    if not fractions and 0 < max(corners, default=0) <= 1:
        raise InputError(
            f"{path}: every corner is at most 1; they must be pixels, not fractions, unless the file and the class "
            "are headed ImageID and LabelName, as in Open Images"
        )
    records, remarks = [], [SCORED] if "score" in columns else []
    for image, rows in by_image.items():
        record = record_of(path, image, rows[0].size, [row.shape for row in rows if row.shape], remarks=remarks)
        tags = tuple(row.label for row in rows if row.label and not row.shape)
        records.append(replace(record, fractions=fractions, tags=tags))
    return records


def _descriptions(folder: Path) -> dict[str, str]:
    """Open Images labels boxes with codes such as `/m/01yrx`, and names those in another file."""
    files = [file for file in list_files(folder, deep=False) if file.match("*class-descriptions*.csv")]
    return {cells[0]: cells[1] for file in files for _, cells in read_table(file, {}).lines if len(cells) > 1}


def _split(text: str, separator: str) -> _Lines:
    return list(_cells(io.StringIO(text, newline=None), separator))


def _cells(lines: Iterable[str], separator: str, place: str = "") -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        trimmed = ([cell.strip() for cell in cells] for cells in reader)
        yield from ((reader.line_num, cells) for cells in trimmed if any(cells))
    except csv.Error as error:
        raise InputError(f"{place}line {reader.line_num}: {error}") from error


def _recognised(lines: _Lines, known: _Known) -> tuple[int, int]:
    return max(((len(find_columns(cells, known)), len(cells)) for _, cells in lines), default=(0, 0))


def _layout(lines: _Lines) -> list[str]:
    """Return the columns of a file with no header, or nothing if its first rows do not tell them."""
    for _, cells in lines[:100]:
        for layout in (layout for layout in _HEADERLESS if len(layout) <= len(cells) and not any(cells[len(layout) :])):
            named = dict(zip(layout, cells, strict=False))
            image, label = named.pop("filename"), named.pop("class")
            numeric = all(re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", cell) for cell in named.values())
            if numeric and is_image_name(image) and (layout[0] == "class" or re.search(r"[^-+\d.,eE]|^[eE]", label)):
                return list(layout)
    return []


def _header(lines: _Lines, start: int) -> tuple[list[str], _Lines]:
    """Return the header, which can stand under a title or be absent, and the lines after it."""
    header = lines[start][1]
    columns = find_columns(header, _COLUMNS)
    if not (missing := [name for name in ("filename", "class", *_box_columns(columns)) if name not in columns]):
        return header, lines[start + 1 :]
    if (
        len(columns) < 3
        and any(is_image_name(cell) for _, cells in lines[:20] for cell in cells)
        and not _is_worded(header)
    ):
        if layout := _layout(lines):
            return layout, list(dropwhile(lambda line: not any(map(is_image_name, line[1])), lines))
        raise InputError(
            "it has no header, and its columns can be read in several ways; add a first row that names them, "
            "such as filename,xmin,ymin,xmax,ymax,class"
        )
    advice = "; name a box's own size box_width and box_height" if "xmin" in columns and "xmax" in missing else ""
    raise InputError(
        f"not a format scenewise reads: no column {', '.join(missing)}; the columns are "
        f"{' '.join(', '.join(header).split()):.300}{advice}"
    )


def _is_worded(cells: Sequence[str]) -> bool:
    """Return whether a row is a header, rather than a title or data."""
    return sum(bool(re.match(r"[^\W\d]", cell)) for cell in cells) > 3


def _box_columns(columns: Container[str]) -> tuple[str, ...]:
    return _CORNER_AND_SIZE if "xmax" not in columns and "bboxwidth" in columns else _CORNERS


def _row(cells: dict[str, str], fractions: bool) -> _Row:
    if not cells["filename"]:
        raise InputError("filename is missing")

    def value(name: str, default: str = "") -> float:
        text = cells.get(name) or default
        return number(text.replace(",", ".") if fractions else text, name)

    image, label, names = clean_name(cells["filename"]), class_name(cells["class"]), _box_columns(cells)
    size = round(value("width", "0")), round(value("height", "0"))
    # A row with no corners is a tag, or with no class either, an image with no objects.
    if not any(cells[name] for name in names) and (is_image_name(image) or (fractions and label)):
        return _Row(image, size, label, None)
    x0, y0, x1, y1 = map(value, names)
    if names == _CORNER_AND_SIZE:
        x1, y1 = x0 + x1, y0 + y1
    if not label:
        raise InputError("class is missing")
    if x1 < x0 or y1 < y0:
        raise InputError(
            "xmax or ymax is less than xmin or ymin; they are the far corner, not a width and height"
            if names == _CORNERS
            else "the box's width or height is negative"
        )
    if fractions and max(x1, y1) >= 2:
        raise InputError(f"a corner is {max(x1, y1):g}, but Open Images has fractions; for pixels, rename ImageID")
    crowd = cells.get("isgroupof") != "-1" and flag(cells.get("isgroupof"), "the crowd flag")  # -1 is for unknown
    return _Row(image, size, label, Shape(label, [x0, y0, x1, y1], flag(cells.get("difficult"), "difficult"), crowd))
