"""Saving Matplotlib figures."""

import os
import warnings
from pathlib import Path

from matplotlib.figure import Figure

from scenewise.errors import InputError
from scenewise.io.output import whole_file

_FORMATS = ("png", "svg", "pdf")


def figure_format(path: str | os.PathLike[str]) -> str:
    """Return the format that a file's extension asks for."""
    extension = Path(path).suffix.lower().removeprefix(".")
    if extension not in _FORMATS:
        raise InputError(f"{path}: a figure's name must end in one of {', '.join(f'.{name}' for name in _FORMATS)}")
    return extension


def save_figure(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write the figure whole or not at all. A letter that the fonts lack is drawn as a box."""
    extension = figure_format(path)
    with whole_file(path) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure.savefig(file, format=extension, dpi=120, bbox_inches="tight")
