"""The arguments and options that several commands share. This imports nothing heavy, so that `--help` is quick."""

import re
import sys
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
NoContext = Annotated[bool, Option("--no-context", help="Let the detector decide alone.")]
NoCascade = Annotated[bool, Option("--no-cascade", help="Search even where the gist expects nothing.")]
Backbone = Annotated[
    str | None,
    Option(metavar="FOLDER", help="A folder with facebook/dinov2-small's weights, in place of fetching them."),
]


def frame_range(text: str | None) -> tuple[int, int] | None:
    """Read `--frames`: A-B, A- for all from there on, or one number."""
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d{1,18})(-(\d{0,18}))?", text.replace(" ", ""))):
        raise InputError(f"--frames takes the first and the last frame, such as 1-400, not {text!r}")
    return int(match[1]), int(match[3] or sys.maxsize) if match[2] else int(match[1])
