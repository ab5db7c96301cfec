"""Detections as YOLO text: a folder with a file for each image, and a row for each box."""

import os
from collections.abc import Iterator

import numpy as np

from scenewise.boxes import centres, sizes
from scenewise.io.box_files.folder import CLASSES, file_for, write_folder
from scenewise.io.box_files.run import Run


def write(path: str | os.PathLike[str], run: Run) -> None:
    """Write rows as Ultralytics does, and `classes.txt`. An image with no boxes gets an empty file."""
    write_folder(path, _files(run))


def _files(run: Run) -> Iterator[tuple[str, bytes]]:
    indexes = {name: index for index, name in enumerate(run.classes)}
    yield CLASSES, "".join(f"{name}\n" for name in run.classes).encode()
    for result in run.results:
        found = result.detections
        boxes = np.hstack([centres(found.xyxy), sizes(found.xyxy)]) / ([result.width, result.height] * 2)
        rows = zip(found.labels, boxes.tolist(), found.scores.tolist(), strict=True)
        lines = (b"%d %.7f %.7f %.7f %.7f %r\n" % (indexes[label], *box, score) for label, box, score in rows)
        yield file_for(result.name, ".txt"), b"".join(lines)
