"""Detections as Pascal VOC XML: a folder with a file for each image, and a `<score>` in each object."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from html import escape
from pathlib import Path
from xml.etree.ElementTree import Element

from scenewise.arrays import Floats
from scenewise.boxes import rounded
from scenewise.detections import ImageResult
from scenewise.errors import InputError
from scenewise.io.box_files.columns import CORNERS
from scenewise.io.box_files.folder import file_for, rescored_files, write_folder
from scenewise.io.box_files.rows import Rows
from scenewise.io.box_files.run import Run
from scenewise.io.box_files.splice import Spans
from scenewise.io.markup import read_xml, xml_text
from scenewise.io.results import Folder, Results
from scenewise.io.text import at, number
from scenewise.io.voc import CORNER_TAGS, read_object, stated_size

_SCORES = ("score", "confidence", "conf", "probability")
_TAG = re.compile(r"<!--.*?-->|<!\[CDATA\[.*?\]\]>|<(/?)(?:[\w.-]+:)?([\w.-]+)[^<>]*?(/?)>\s*([^<\s]*)", re.DOTALL)


def read(root: Path, files: Sequence[Path]) -> Results:
    """Return what the files under `root` say. Each is for the image that has its name, whatever `<filename>` says."""
    rows, counts = Rows(), []
    for file in files:
        document, own = read_xml(file), file.relative_to(root)
        name = own.with_suffix("").as_posix()
        counts.append(len(document.findall("object")))
        with at(own):
            if document.tag != "annotation":
                raise InputError(f"its root is <{document.tag}>, and that of VOC's detections is <annotation>")
            rows.sizes[name] = stated_size(document)
        within = f"{own}, object"
        for position, item in enumerate(document.findall("object"), 1):
            with at(f"{within} {position}"):
                label, edges, _ = read_object(item)
                rows.add(name, label, [*edges, _score(item)], within, position)
    values = rows.values

    def with_scores(new: Floats) -> Folder:
        return Folder(rescored_files(root, files, counts, _spans, values[:, 4], new))

    return replace(rows.results(values[:, :4], values[:, 4], {"": CORNERS}, False, with_scores, False), stems=True)


def write(path: str | os.PathLike[str], run: Run) -> None:
    """Write a file for each image. Corners count pixels from 1, and keep their decimals."""
    write_folder(path, Folder((file_for(result.name, ".xml"), _document(result)) for result in run.results))


def _score(item: Element) -> float:
    if not (scores := [child.text or "" for child in item if child.tag in _SCORES]):
        raise InputError("it has no <score> or <confidence>, so these are labels rather than predictions")
    return number(scores[0], "the score")


def _spans(text: str) -> Spans:
    """Return where the first score among each object's own children stands."""
    spans, inside, waiting = [], list[str](), False
    for match in _TAG.finditer(text):
        if match[1]:
            inside.pop()
        elif match[2] and not match[3]:
            inside.append(match[2].lower())
            waiting = waiting or inside[1:] == ["object"]
            if waiting and inside[1:-1] == ["object"] and inside[-1] in _SCORES:
                spans.append(match.span(4))
                waiting = False
    return spans


def _document(result: ImageResult) -> bytes:
    found = result.detections
    lines = [
        '<?xml version="1.0" encoding="utf-8"?>\n<annotation>',
        f"  <filename>{_text(result.name.rpartition('/')[2])}</filename>",
        f"  <size><width>{result.width}</width><height>{result.height}</height><depth>3</depth></size>",
    ]
    boxes = rounded(found.xyxy + (1, 1, 0, 0), 3).tolist()  # noqa: RUF005
    for label, box, score in zip(found.labels, boxes, found.scores.tolist(), strict=True):
        corners = "".join(f"<{tag}>{value:.10g}</{tag}>" for tag, value in zip(CORNER_TAGS, box, strict=True))
        lines += [
            f"  <object>\n    <name>{_text(label)}</name>\n    <score>{score!r}</score>",
            f"    <difficult>0</difficult>\n    <bndbox>{corners}</bndbox>\n  </object>",
        ]
    return "\n".join([*lines, "</annotation>\n"]).encode()


def _text(text: str) -> str:
    return escape(xml_text(text), quote=False)
