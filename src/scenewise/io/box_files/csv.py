"""Detections as a table with a header and a row for each box."""

import os
import re
from array import array
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from scenewise.boxes import rounded
from scenewise.errors import InputError
from scenewise.io.box_files.columns import CENTRE_AND_SIZE, CORNER_AND_SIZE, CORNERS, Columns, parse_columns
from scenewise.io.box_files.rows import Rows
from scenewise.io.box_files.run import Run
from scenewise.io.box_files.splice import Spans, spliced_lines
from scenewise.io.cells import cell_text, file_cell, text_cell
from scenewise.io.coco import as_key
from scenewise.io.csv import LongTable, find_columns, named_cells, read_head
from scenewise.io.images import is_image_name
from scenewise.io.names import clean_name
from scenewise.io.output import whole_file
from scenewise.io.results import Results
from scenewise.io.text import at, check_grouping, number

_KNOWN = {
    "file": ("filename", "image", "imagename", "imagepath", "filepath", "path", "imageid"),
    "classname": ("labelname", "categoryname", "name", "label", "class", "category", "classid", "categoryid", "cls"),
    "score": ("confidence", "conf", "probability", "prob", "scores"),
    "x1": ("xmin", "left", "bboxx", "xtl"),
    "y1": ("ymin", "top", "bboxy", "ytl"),
    "x2": ("xmax", "right", "xbr"),
    "y2": ("ymax", "bottom", "ybr"),
    "cx": ("xcenter", "xcentre", "centerx", "xc"),
    "cy": ("ycenter", "ycentre", "centery", "yc"),
    "x": (),
    "y": (),
    "w": ("bboxwidth", "boxwidth", "bboxw"),
    "h": ("bboxheight", "boxheight", "bboxh"),
    "width": ("imagewidth",),
    "height": ("imageheight",),
    "failure": (),
}


def read(path: Path, columns: str | None) -> Results:
    """Return what the table says. Its header names the columns, unless `columns` does."""
    separator, lines, start = read_head(path, _KNOWN)
    header = lines[start][1]
    with at(path):
        readings = {columns: parse_columns(columns)} if columns else _readings(header)
        stated = next(iter(readings.values()))
        if "file" not in stated.places or max(stated.places.values()) >= len(header):
            raise InputError(f"--columns must name file too, and no more than the {len(header)} columns that there are")
    places, words = stated.places, (*stated.shape.split(), "score")
    headless = bool(columns) and bool(re.match(r"[-+.]?\d", header[places["score"]]))
    body = LongTable(path, separator, 0 if headless else start + 1)
    rows, numbers, failed, mark = Rows(), array("q"), [], "."
    for line, cells in named_cells(path, [""] * len(header) if headless else header, body, places):
        with at(f"{path}, line {line}"):
            if not (image := clean_name(cell_text(cells["file"]))):
                raise InputError("the image's name is missing")
            boxed = any(cells[word] for word in ("class", *words))
            if cells.get("failure") and not boxed:
                failed.append(image)
                continue
            width, height = (round(number(cells.get(side) or "0", side)) for side in ("width", "height"))
            rows.sizes.setdefault(image, (width, height))
            if boxed:
                if not cells["class"]:
                    raise InputError("the class is missing")
                own = [number(cells[word], word) for word in words]
                rows.add(image, cell_text(cells["class"]), own, "line", line)
                numbers.append(line)
                mark = "," if "," in cells["score"] else mark
    values = rows.values
    with_scores = partial(spliced_lines, path, numbers, partial(_spans, separator, places["score"]), mark, values[:, 4])
    with at(path):
        if separator != ",":
            check_grouping(body, [places[word] for word in (*words[:4], "width", "height") if word in places])
        shapes = {text: reading.shape for text, reading in readings.items()}
        ours = "failure" in places  # so that it lists every image, and its classes are names even if they are numbers
        results = rows.results(
            values[:, :4], values[:, 4], shapes, False if ours else stated.fractions, with_scores, not ours
        )
    if re.fullmatch(r"(?i)image.?id", header[places["file"]]) and not any(map(is_image_name, rows.sizes)):
        results = replace(results, named=False, images=tuple(map(as_key, rows.sizes)))
    is_id = re.fullmatch(r"(?i)category.?id", header[places["class"]])
    return replace(results, complete=ours, failed=tuple(failed), indexes=results.indexes and not is_id)


def _readings(header: list[str]) -> dict[str, Columns]:
    """Return what the header can mean, by the `--columns` that would say so."""
    found = find_columns(header, _KNOWN)
    found = {"class" if word == "classname" else word: place for word, place in found.items()}
    corners = {"x1", "y1", "x2", "y2"} <= found.keys()
    if not corners and "w" not in found and {"width", "height"} <= found.keys():  # the box's, and not the image's
        found["w"], found["h"] = found.pop("width"), found.pop("height")
    pairs = [pair for pair in (("x1", "y1"), ("cx", "cy"), ("x", "y")) if {*pair, "w", "h"} <= found.keys()]
    missing = [word for word in ("file", "class", "score") if word not in found] + ["box"] * (not corners and not pairs)
    if missing == ["score"]:
        raise InputError(
            f"no column is a score, so it holds labels rather than predictions, or needs --columns; the columns are "
            f"{', '.join(header):.300}"
        )
    if missing:
        raise InputError(
            f"not a format scenewise reads as predictions: no column for the {', '.join(missing)} among "
            f"{', '.join(header):.300}; name the columns with --columns, such as 'file class score x1 y1 x2 y2'"
        )
    if corners:
        shapes, box = [CORNERS], CORNERS.split()
    else:  # x and y are a corner for some tools, and the centre for others
        shapes = {"x1": [CORNER_AND_SIZE], "cx": [CENTRE_AND_SIZE]}.get(pairs[0][0], [CORNER_AND_SIZE, CENTRE_AND_SIZE])
        box = [*pairs[0], "w", "h"]
    readings = {}
    for shape in shapes:
        places = {word: found[word] for word in ("file", "class", "score")}
        places |= {word: found[own] for word, own in zip(shape.split(), box, strict=True)}
        words = {place: word for word, place in places.items()}
        more = {word: found[word] for word in ("width", "height", "failure") if word in found}
        readings[" ".join(words.get(place, "_") for place in range(max(words) + 1))] = Columns(places | more, shape)
    return readings


def _spans(separator: str, place: int, lines: Sequence[int], text: str) -> Spans:
    """Return where the cell at `place` stands, without its quotes and spaces, in the rows that end on these lines."""
    cell = re.compile(rf'( *"(?:[^"]|"")*"[^{separator}\r\n]*|[^{separator}\r\n]*)({separator}|\r\n?|\n|\Z)')
    spans, line, column, span = {}, 1, 0, (0, 0)
    for match in cell.finditer(text, int(text.startswith("\ufeff"))):
        if column == place and (digits := re.search(r'[^\s"]+', match[1])):
            span = (match.start() + digits.start(), match.start() + digits.end())
        line, column = line + len(re.findall(r"\r\n?|\n", match[1])), column + 1
        if match[2] != separator:
            spans[line], line, column = span, line + 1, 0
    return [spans[line] for line in lines]


def write(path: str | os.PathLike[str], run: Run) -> None:
    """Write edges in pixels. An image with no boxes has a row of its own, and so has one that failed."""
    cells = {name: text_cell(name) for name in run.classes}
    with whole_file(path) as file:
        file.write(b"filename,width,height,class,xmin,ymin,xmax,ymax,score,failure\n")
        for result in run.results:
            found, image = result.detections, b"%b,%d,%d" % (file_cell(result.name), result.width, result.height)
            rows = zip(found.labels, rounded(found.xyxy, 3).tolist(), found.scores.tolist(), strict=True)
            lines = [b"%b,%b,%r,%r,%r,%r,%r,\n" % (image, cells[label], *box, score) for label, box, score in rows]
            file.writelines(lines or [image + b",,,,,,,\n"])
        file.writelines(b"%b,,,,,,,,,%b\n" % (file_cell(name), text_cell(why)) for name, why in run.failures.items())
