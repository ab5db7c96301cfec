"""Detections as Pascal VOC XML: a folder with a file for each image, and a `<score>` in each object."""

import os
import re
from html import escape

from scenewise.detections import ImageResult
from scenewise.io.box_files.folder import file_for, write_folder
from scenewise.io.box_files.run import Run

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def write(path: str | os.PathLike[str], run: Run) -> None:
    """Write a file for each image. Corners count pixels from 1, and keep their decimals."""
    write_folder(path, ((file_for(result.name, ".xml"), _document(result)) for result in run.results))


def _document(result: ImageResult) -> bytes:
    found = result.detections
    lines = [
        '<?xml version="1.0" encoding="utf-8"?>\n<annotation>',
        f"  <filename>{_text(result.name.rpartition('/')[2])}</filename>",
        f"  <size><width>{result.width}</width><height>{result.height}</height><depth>3</depth></size>",
    ]
    boxes = (found.xyxy + (1, 1, 0, 0)).round(3).tolist()  # noqa: RUF005
    for label, box, score in zip(found.labels, boxes, found.scores.tolist(), strict=True):
        corners = "".join(f"<{tag}>{value:.10g}</{tag}>" for tag, value in zip(_CORNERS, box, strict=True))
        lines += [
            f"  <object>\n    <name>{_text(label)}</name>\n    <score>{score!r}</score>",
            f"    <difficult>0</difficult>\n    <bndbox>{corners}</bndbox>\n  </object>",
        ]
    return "\n".join([*lines, "</annotation>\n"]).encode()


def _text(text: str) -> str:
    return escape(re.sub("[\x00-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", text), quote=False)
