"""Detections as MOTChallenge text: one file for each sequence, with frame numbers and no classes."""

import os
from functools import partial
from pathlib import Path

import numpy as np

from scenewise.arrays import Floats
from scenewise.boxes import sizes
from scenewise.errors import InputError
from scenewise.io.box_files.run import Run
from scenewise.io.clips import FrameResult
from scenewise.io.folders import absolute, list_files
from scenewise.io.mot_rows import Rows, cells_of, looks_like_rows, read_rows, value_of
from scenewise.io.output import whole_file
from scenewise.io.results import UNNAMED, Results
from scenewise.io.text import read_bytes

_SCORE = 6


def is_mot(path: Path) -> bool:
    """Return whether detections are to be read here. JSON begins with a bracket, whatever its file is called."""
    if os.path.isdir(path):  # noqa: PTH112, which never raises
        return True
    if not os.path.isfile(path):  # noqa: PTH113, and a pipe can be read only once
        return False
    is_json = read_bytes(path, 2000).lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in (b"[", b"{")
    return not is_json and (path.suffix.lower() in (".txt", ".csv") or looks_like_rows(path))


def read(path: Path) -> Results:
    """Return what a file says, or a folder with a `<sequence>.txt` or `<sequence>/det/det.txt` for each sequence."""
    tables = {name: _scored_rows(file) for name, file in _files(path).items()}
    owners = [(name, frame) for name, rows in tables.items() for frame in rows.frames.tolist()]
    places = {owner: position for position, owner in enumerate(sorted(set(owners)))}
    scores = np.concatenate([rows.extras[:, 0] for rows in tables.values()])
    return Results(
        np.vstack([rows.xyxy for rows in tables.values()]),
        scores,
        image_of=np.array([places[owner] for owner in owners], dtype=np.int64),
        category_of=np.zeros(len(owners), dtype=np.int64),
        images=tuple(f"{name} {frame}" if len(tables) > 1 else frame for name, frame in places),
        sizes=((0, 0),) * len(places),
        named=False,
        complete=False,
        categories=(UNNAMED,),
        names={},
        with_scores=partial(_with_scores, path, scores),
        frames=tuple(places),
    )


def write(path: str | os.PathLike[str], run: Run) -> None:
    """Write one clip's boxes as a `det.txt`. Results that know no frame number are counted from 1."""
    with whole_file(path) as file:
        for position, result in enumerate(run.results, 1):
            found, frame = result.detections, result.item.frame if isinstance(result, FrameResult) else position
            boxes = np.hstack([found.xyxy[:, :2] + 1, sizes(found.xyxy)]).round(3).tolist()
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


def _with_scores(path: Path, old: Floats, new: Floats) -> bytes:
    """Return the file with the changed scores spliced in, so that every other byte stays."""
    rows = read_rows(path)
    if not np.array_equal(rows.extras[:, 0], old):
        raise InputError(f"{path} has changed since it was read; rescore a file that is complete")
    lines = read_bytes(path).decode().splitlines(keepends=True)
    for line, before, after in zip(rows.lines.tolist(), old.tolist(), new.tolist(), strict=True):
        if after != before:
            cells = cells_of(lines[line - 1])
            mark = "," if any("," in value_of(cell) for cell in cells) else "."
            cells[_SCORE] = cells[_SCORE].replace(value_of(cells[_SCORE]), repr(after).replace(".", mark), 1)
            lines[line - 1] = "".join(cells)
    return "".join(lines).encode()
