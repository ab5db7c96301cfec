"""Detections as MOTChallenge text: one file for each sequence, with frame numbers and no classes."""

import io
import os
import re
from array import array
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np

from scenewise.boxes import rounded, sizes
from scenewise.errors import InputError
from scenewise.io.box_files.rows import is_whole
from scenewise.io.box_files.run import Run
from scenewise.io.box_files.splice import Spans, spliced_lines
from scenewise.io.clips import FrameResult
from scenewise.io.folders import absolute, list_files
from scenewise.io.mot_rows import Rows, cells_of, looks_like_rows, read_rows, value_of
from scenewise.io.output import whole_file
from scenewise.io.results import UNNAMED, Results

_SCORE = 6
_FRACTION = re.compile(r"[01]|[01]?[.,]\d+|[\d.]+e-\d+")


def is_mot(start: str, alone: bool) -> bool:
    """Return whether text begins with a frame, an id, a box and a score. Only a file named `alone` can be empty."""
    if re.match(r"(?i)\W*frame\w*\W+[a-z]", start):
        return True
    for line in start.splitlines()[:8]:
        cells = [value_of(cell) for cell in cells_of(line)]
        if len(cells) > 5 and all(map(_FRACTION.fullmatch, cells[1:6])):
            continue  # such as a polygon that starts at the image's edge
        if len(cells) > 5 and all(is_whole(cell.removeprefix("-")) for cell in cells[:2]):
            # Other rows in pixels have 6 values, or 7 with spaces between them, and come in folders.
            return cells[1].startswith("-1") or len(cells) > 7 or (len(cells) == 7 and (alone or "," in line))
    return alone and not start


def read(path: Path) -> Results:
    """Return what a file says, or a folder with a `<sequence>.txt` or `<sequence>/det/det.txt` for each sequence."""
    tables = {name: _scored_rows(file) for name, file in _files(path).items()}
    numbers = {name: np.unique(tables[name].frames) for name in sorted(tables)}
    firsts = dict(zip(numbers, accumulate(map(len, numbers.values()), initial=0), strict=False))
    owners = [firsts[name] + np.searchsorted(numbers[name], rows.frames) for name, rows in tables.items()]
    places = tuple((name, frame) for name, own in numbers.items() for frame in own.tolist())
    scores = np.concatenate([rows.extras[:, 0] for rows in tables.values()])
    first = next(iter(tables.values()))
    return Results(
        np.vstack([rows.xyxy for rows in tables.values()]),
        scores,
        image_of=np.concatenate(owners),
        category_of=np.zeros(len(scores), dtype=np.int64),
        images=tuple(f"{name} {frame}" if len(tables) > 1 else frame for name, frame in places),
        sizes=((0, 0),) * len(places),
        named=False,
        complete=False,
        categories=(UNNAMED,),
        names={},
        with_scores=partial(spliced_lines, path, array("q", first.lines), _spans, first.mark, scores),
        frames=places,
    )


def write(path: str | os.PathLike[str], run: Run) -> None:
    """Write one clip's boxes as a `det.txt`. Results that know no frame number are counted from 1."""
    with whole_file(path) as file:
        for position, result in enumerate(run.results, 1):
            found, frame = result.detections, result.item.frame if isinstance(result, FrameResult) else position
            boxes = rounded(np.hstack([found.xyxy[:, :2] + 1, sizes(found.xyxy)]), 3).tolist()
            for box, score in zip(boxes, found.scores.tolist(), strict=True):
                file.write(b"%d,-1,%r,%r,%r,%r,%r,-1,-1,-1\n" % (frame, *box, score))


def _files(path: Path) -> dict[str, Path]:
    """Return the files by the names of their sequences."""
    if not path.is_dir():
        return {_sequence(absolute(path)): path}
    texts = [file for file in list_files(absolute(path)) if file.suffix.lower() == ".txt"]
    files = [file for file in texts if file.name.lower() == "det.txt"]
    files = files or [file for file in texts if file.name.lower() != "gt.txt" and looks_like_rows(file)]
    if not files:
        raise InputError(f"{path} is a folder with no MOTChallenge detections; name a file of predictions")
    named = {_sequence(file): file for file in files}
    if twins := [file for file in files if named[_sequence(file)] != file]:
        raise InputError(f"{twins[0]} and {named[_sequence(twins[0])]} are for the same sequence; name one")
    return named


def _sequence(file: Path) -> str:
    if file.name.lower() != "det.txt":
        return file.stem
    return (file.parent.parent if file.parent.name.lower() == "det" else file.parent).name


def _scored_rows(path: Path) -> Rows:
    rows = read_rows(path)
    if (unscored := np.isnan(rows.extras[:, 0])).any():
        raise InputError(f"{path}, line {rows.lines[unscored][0]}: the score, which is the seventh value, is missing")
    return rows


def _spans(lines: Sequence[int], text: str) -> Spans:
    rows = io.StringIO(text, newline="").readlines()
    starts, spans = [0, *accumulate(map(len, rows))], []
    for line in lines:
        cells = cells_of(rows[line - 1])
        score = value_of(cells[_SCORE])
        start = starts[line - 1] + sum(map(len, cells[:_SCORE])) + cells[_SCORE].index(score)
        spans.append((start, start + len(score)))
    return spans
