"""Detections as a table with a header and a row for each box."""

import os

from scenewise.io.box_files.run import Run
from scenewise.io.cells import file_cell, text_cell
from scenewise.io.output import whole_file


def write(path: str | os.PathLike[str], run: Run) -> None:
    """Write edges in pixels. An image with no boxes has a row of its own, and so has one that failed."""
    cells = {name: text_cell(name) for name in run.classes}
    with whole_file(path) as file:
        file.write(b"filename,width,height,class,xmin,ymin,xmax,ymax,score,failure\n")
        for result in run.results:
            found, image = result.detections, b"%b,%d,%d" % (file_cell(result.name), result.width, result.height)
            rows = zip(found.labels, found.xyxy.round(3).tolist(), found.scores.tolist(), strict=True)
            lines = [b"%b,%b,%r,%r,%r,%r,%r,\n" % (image, cells[label], *box, score) for label, box, score in rows]
            file.writelines(lines or [image + b",,,,,,,\n"])
        file.writelines(b"%b,,,,,,,,,%b\n" % (file_cell(name), text_cell(why)) for name, why in run.failures.items())
