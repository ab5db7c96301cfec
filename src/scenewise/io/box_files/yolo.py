"""Detections as YOLO text: a folder with a file for each image, and a row for each box."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from scenewise.arrays import Floats
from scenewise.boxes import centres, rounded, sizes
from scenewise.errors import InputError
from scenewise.io.box_files.columns import POLYGONS, SHAPES, clear_best, edges_of, misfits, parse_columns, unclear
from scenewise.io.box_files.folder import CLASSES, file_for, rescored_files, stated_columns, write_folder
from scenewise.io.box_files.polygons import SHORTEST, Polygons, score_place
from scenewise.io.box_files.rows import Rows
from scenewise.io.box_files.run import Run
from scenewise.io.box_files.splice import Spans
from scenewise.io.names import clean_name
from scenewise.io.results import Folder, Results
from scenewise.io.text import at, check_grouping, number, read_text

ULTRALYTICS = "class cx cy w h score"
DEVKIT = re.compile(r"comp\d\w*?_det_[a-z0-9]+_(.+)")
"""The VOC devkit's results: a file for each class, whose rows have the image's name in the place of the class."""
_ORDERS = ("class {} score", "class score {}")
_CELL = re.compile(r'"[^"\r\n]*"|[^\s;\ufeff]+')
_COMMA_CELL = re.compile(r"[^\s,\ufeff](?:[^,]*[^\s,])?")


def read(root: Path, files: Sequence[Path], columns: str | None) -> Results:
    """Return what the files under `root` say. Without `columns`, the values must show what they are."""
    devkit = all(DEVKIT.fullmatch(file.stem) for file in files)
    columns = "class score x1 y1 x2 y2 pixels" if devkit else columns or stated_columns(root)
    stated = parse_columns(columns) if columns else None
    wanted = [stated.places[word] for word in (*stated.shape.split(), "score")] if stated else [1, 2, 3, 4, 5]
    rows, polygons, counts, first = Rows(), Polygons(), [], stated.places["class"] if stated else 0
    for file in files:
        match = DEVKIT.fullmatch(file.stem) if devkit else None
        name, text = file.relative_to(root).with_suffix("").as_posix(), read_text(file)
        lines = list(_lines(text))
        if ";" in text or "\t" in text:
            with at(file.relative_to(root)):
                check_grouping([(line, [cell for cell, _ in cells]) for line, cells in lines], wanted)
        rows.sizes.update({} if match else {name: (0, 0)})
        counts.append(len(lines))
        within = f"{file.relative_to(root)}, line"
        for line, cells in lines:
            with at(f"{within} {line}"):
                if len(cells) >= SHORTEST and (not stated or stated.polygons):
                    own = polygons.read([cell for cell, _ in cells])
                else:
                    _check_count(len(cells), max(first, *wanted) + 1 if stated else None)
                    own = [number(cells[k][0], f"value {k + 1}") for k in wanted]
            image, label = (clean_name(cells[0][0]), match[1]) if match else (name, cells[first][0])
            rows.sizes.setdefault(image, (0, 0))
            rows.add(image, label, own, within, line)
    values = rows.values
    if stated and columns:
        shapes, fractions, place_of_score = {columns: stated.shape}, stated.fractions, wanted[4]
        values -= (1, 1, 0, 0, 0) if devkit else 0
    else:
        readings, fractions = _polygons(polygons, rows) if polygons.count else _readings(values, rows)
        shapes = {reading: parse_columns(reading).shape for reading in readings}
        place_of_score = parse_columns(readings[0]).places["score"]
        values = np.roll(values, -1, axis=1) if place_of_score == 1 else values
    old, certain = values[:, 4], "" if len(shapes) > 1 else next(iter(shapes))

    def spans(text: str) -> Spans:
        return [cells[score_place(len(cells)) if polygons.count else place_of_score][1] for _, cells in _lines(text)]

    def with_scores(new: Floats) -> Folder:
        return Folder(rescored_files(root, files, counts, spans, old, new), certain)

    results = rows.results(values[:, :4], old, shapes, fractions, with_scores)
    inferred = not stated and not results.rivals and ULTRALYTICS not in shapes
    chosen = [one for one, shape in shapes.items() if np.array_equal(edges_of(values[:, :4], shape), results.xyxy)]
    notes = (f"the rows are read as {chosen[0]!r}, which fits the values",) if inferred else ()
    return replace(results, stems=True, notes=notes)


def write(path: str | os.PathLike[str], run: Run) -> None:
    """Write rows as Ultralytics does, and `classes.txt`. An image with no boxes gets an empty file."""
    write_folder(path, Folder(_files(run), f"{ULTRALYTICS} fractions"))


def _lines(text: str) -> Iterator[tuple[int, list[tuple[str, tuple[int, int]]]]]:
    """Yield each row's line number and its values, each with its span. Words before the numbers are one name."""
    start = 0
    for line, whole in enumerate(text.splitlines(keepends=True), 1):
        content = whole.partition("#")[0]
        commas = ", " in content or ("," in content and len(content.replace(";", " ").split()) < 4)
        matches = (_COMMA_CELL if commas else _CELL).finditer(content)
        cells = [
            (m[0].strip('"'), (start + m.start() + (m[0][0] == '"'), start + m.end() - (m[0][0] == '"')))
            for m in matches
        ]
        while 6 < len(cells) < 20 and cells[0][0][:1].isalpha() and cells[1][0][:1].isalpha():
            cells[:2] = [(f"{cells[0][0]} {cells[1][0]}", cells[0][1])]
        if cells:
            yield line, cells
        start += len(whole)


def _check_count(count: int, stated: int | None) -> None:
    if stated and count < stated:
        raise InputError(f"{count} values, and --columns names {stated}")
    if not stated and count == 5:
        raise InputError("5 values and no score, so these are labels rather than predictions (save_conf adds it)")
    if not stated and count not in (6, 7):  # the seventh is a track id
        raise InputError(f"{count} values, not a class, a box and a score; name each with --columns, with _ for others")


def _polygons(polygons: Polygons, rows: Rows) -> tuple[list[str], bool]:
    """Return what `_readings` does, for rows among which are long ones."""
    boxes, scores = rows.values[:, :4], rows.values[:, 4]
    polygons.check(len(scores))
    if not rows.are_fractions(boxes, [POLYGONS]):
        raise unclear("the rows can be polygons, but are not fractions of the image", [f"{POLYGONS} pixels"])
    if ((scores < 0) | (scores > 1)).any():
        raise unclear("the value after a polygon is not from 0 to 1, so may be a track id and no score", [POLYGONS])
    return [POLYGONS], True


def _readings(values: Floats, rows: Rows) -> tuple[list[str], bool]:
    """Return the columns that the five values after the class can be, and whether the boxes are fractions."""
    every = [order.format(shape) for order in _ORDERS for shape in reversed(SHAPES)]
    if not len(values):
        return [ULTRALYTICS], True
    scored = [bool(((values[:, k] >= 0) & (values[:, k] <= 1)).all()) for k in (4, 0)]
    if not rows.are_fractions(values[:, [1, 2, 2, 3]], every):  # these are of the box wherever the score is
        if sum(scored) != 1:
            raise unclear("the score can be the second value or the sixth", every)
        return [_ORDERS[scored.index(True)].format(shape) for shape in SHAPES], False
    if not scored[0] and not (values[:, 4] % 1).any():
        raise unclear("the sixth values are whole numbers, so may be track ids rather than scores", [ULTRALYTICS])

    def boxes(reading: str) -> Floats:
        return edges_of(values[:, 1:] if "class score" in reading else values[:, :4], parse_columns(reading).shape)

    counts, few = {one: misfits(boxes(one), 1) for one in every}, 0.01 * len(values)
    fitting = [one for one in every if counts[one] <= few]
    # Some detectors do not clip their boxes, so that no reading fits; the usual one then only has to come near.
    if ULTRALYTICS in fitting or (not fitting and misfits(boxes(ULTRALYTICS), 1, 0.25) <= 10 * few):
        return [ULTRALYTICS], True
    if best := clear_best(counts, 10):
        return [best], True
    odd = rows.place(np.maximum(-boxes(ULTRALYTICS), boxes(ULTRALYTICS) - 1).max(axis=1).argmax())
    what = f"read as YOLO rows the boxes do not fit the image (see {odd}), so the score's column or the box is unclear"
    raise unclear(what, [*(fitting or every[1:]), *([] if ULTRALYTICS in fitting else [ULTRALYTICS])])


def _files(run: Run) -> Iterator[tuple[str, bytes]]:
    indexes = {name: index for index, name in enumerate(run.classes)}
    yield CLASSES, "".join(f"{name}\n" for name in run.classes).encode()
    for result in run.results:
        found = result.detections
        boxes = np.hstack([centres(found.xyxy), sizes(found.xyxy)]) / ([result.width, result.height] * 2)
        rows = zip(found.labels, rounded(boxes, 7).tolist(), found.scores.tolist(), strict=True)
        lines = (b"%d %.7f %.7f %.7f %.7f %r\n" % (indexes[label], *box, score) for label, box, score in rows)
        yield file_for(result.name, ".txt"), b"".join(lines)
