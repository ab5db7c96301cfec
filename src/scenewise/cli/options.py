"""The arguments and options that several commands share. This imports nothing heavy, so that `--help` is quick."""

import os
import re
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from scenewise.errors import InputError

Data = Annotated[str, Argument(metavar="DATA", help="A label file or a data set's folder, in any common format.")]
Inputs = Annotated[list[str], Argument(metavar="INPUT...", help="Images, videos, folders, or a data set.")]
Split = Annotated[str | None, Option(metavar="NAME", help="The data set's split.")]
Images = Annotated[
    str | None, Option(metavar="PATH", help="The folder of images or the video, if the labels do not lead to it.")
]
Every = Annotated[int, Option(metavar="N", min=1, help="Use only every Nth frame of each video or folder.")]
Frames = Annotated[str | None, Option(metavar="A-B", help="Use only these frames, from 1 and with both ends.")]
Columns = Annotated[
    str | None, Option(metavar="WORDS", help="What a row of detections holds, such as 'class score x1 y1 x2 y2'.")
]
Names = Annotated[
    str | None, Option(metavar="FILE|A,B", help="The detector's classes, if its detections have only numbers.")
]
NoContext = Annotated[bool, Option("--no-context", help="Let the detector decide alone.")]
NoCascade = Annotated[bool, Option("--no-cascade", help="Search even where the gist expects nothing.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Do the work on a Dask cluster, such as tcp://host:8786.")
]
Backbone = Annotated[
    str | None,
    Option(metavar="FOLDER", help="A folder with facebook/dinov2-small's weights, in place of fetching them."),
]


def detections_at(path: Path, columns: str | None, names: str | None) -> os.PathLike[str]:
    """Return a path of detections together with `--columns` and `--names`: a file, A,B from index 0, or 1=A,2=B."""
    if columns is None and names is None:
        return path
    from scenewise.io.box_files.reading import DetectionFile

    if names is None or os.path.lexists(names) or re.search(r"(?i)\.(txt|names|ya?ml)$", names):
        return DetectionFile(path, columns, names)
    listed = [name.strip() for name in names.split(",")]
    pairs = [pair for name in listed if (pair := re.fullmatch(r"(\d{1,18})\s*=(.*)", name))]
    if pairs and len({int(pair[1]) for pair in pairs}) < len(listed):
        raise InputError("--names takes A,B from index 0, or 1=A,2=B with a different id for each")
    return DetectionFile(path, columns, {int(pair[1]): pair[2] for pair in pairs} or listed)


def frame_range(text: str | None) -> tuple[int, int] | None:
    """Read `--frames`: A-B, A- for all from there on, or one number."""
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d{1,18})(-(\d{0,18}))?", text.replace(" ", ""))):
        raise InputError(f"--frames takes the first and the last frame, such as 1-400, not {text!r}")
    return int(match[1]), int(match[3] or sys.maxsize) if match[2] else int(match[1])
