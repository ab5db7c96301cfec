"""The rows that MOTChallenge's labels and detections share: frame, id, left, top, width, height, and more."""

import re
from array import array
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.errors import InputError
from scenewise.io.text import at, check_grouping, each_line, number, read_start

COLUMNS = ("frame", "id", "left", "top", "width", "height", "seventh value", "eighth value")
MOST_FRAMES = 5_000_000
_HEADER = re.compile(r"(?i)\W*frame\w*\W+\w*id\W+\w*(left|x)\w*\W+\w*(top|y)\w*\W+(bb_)?w(idth)?\W+(bb_)?h(eight)?\b")
_ROW = re.compile(r'\s*"?\d+([.,]0*)?"?(\s*[,;\t]\s*"?[-+.,\deE]+"?){5}')
_QUOTED_COMMA = re.compile(r'"-?\d+,\d[\d.]*"')
_CELLS = {
    ";": re.compile(r"[^;]*(?:;|$)"),
    "\t": re.compile(r"[^\t]*(?:\t|$)"),
    ",": re.compile(r"[^,]*(?:,|$)"),
    " ": re.compile(r"\s*\S+\s*"),
}


class Rows(NamedTuple):
    """Each row's line number, frame and edges, its `extras` (the next two values, or NaN), and how many it has.

    `mark` is the decimal mark of the seventh values.
    """

    lines: Ints
    frames: Ints
    xyxy: Floats
    extras: Floats
    lengths: Ints
    mark: str


def looks_like_rows(path: Path) -> bool:
    """Return whether a file begins as MOTChallenge's do. With only spaces between them, the values could be YOLO's."""
    start = read_start(path, 2000).lstrip()
    if _HEADER.match(start):
        return True
    return any(map(_ROW.match, start.splitlines()[:8])) and not re.search(r"(?i)\b(x.?min|x1)\b", start)


def read_rows(path: Path) -> Rows:
    """Return a file's rows. Positions count from 1, so the edges are a pixel less."""
    lines, table, lengths, regional = array("q"), array("d"), array("b"), []
    for line, text in enumerate((whole.rstrip("\n") for whole in each_line(path)), 1):
        cells = [value_of(cell) for cell in cells_of(text)]
        while cells and not cells[-1]:
            cells.pop()
        if not cells or (not lines and _HEADER.match(text)) or cells[0].startswith("#"):
            continue
        try:
            if ";" in text or "\t" in text:
                regional.append((line, cells))
            elif found := _QUOTED_COMMA.search(text):
                raise InputError(f"{found[0]} can be read in two ways; write numbers as in 1020.5,30")
            table.extend(_values(cells))
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from error
        lines.append(line)
        lengths.append(len(cells))
    with at(path):
        check_grouping(regional, range(6))
    values = np.frombuffer(table).reshape(-1, len(COLUMNS))
    corners = values[:, 2:4] - 1
    xyxy = np.hstack([corners, corners + values[:, 4:6]])
    frames, mark = values[:, 0].astype(np.int64), "," if any("," in "".join(row[6:7]) for _, row in regional) else "."
    return Rows(np.array(lines, np.int64), frames, xyxy, values[:, 6:].copy(), np.array(lengths), mark)


def cells_of(line: str) -> list[str]:
    """Return a line in pieces that join up to it again: each value with its spaces, quotes and separator."""
    return next(pattern for mark, pattern in _CELLS.items() if mark in line or mark == " ").findall(line)


def value_of(cell: str) -> str:
    """Return the value in one of those pieces."""
    return cell.strip(',;" \t\r\n\ufeff')


def _values(cells: list[str]) -> list[float]:
    if not 6 <= len(cells) <= 10:
        raise InputError(f"a MOTChallenge row has 6 to 10 values ({', '.join(COLUMNS[:6])}, ...), not {len(cells)}")
    values = [number(cell, f"the {name}") for cell, name in zip(cells, COLUMNS, strict=False)]
    if not values[0].is_integer() or not 1 <= values[0] <= MOST_FRAMES:
        advice = "; if they count from 0, add 1 to each" if values[0] == 0 else ""
        raise InputError(f"the frame is {cells[0]}, but frames are whole numbers from 1 to {MOST_FRAMES}{advice}")
    if min(values[4:6]) < 0:
        raise InputError(f"the width and height are {cells[4]} and {cells[5]}, but cannot be negative")
    return values + [np.nan] * (len(COLUMNS) - len(values))
