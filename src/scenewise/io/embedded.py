"""An image whose only copy is the `imageData` of its labelme file. That file's path serves as the image's."""

import base64
import os
from pathlib import Path

from scenewise.errors import InputError
from scenewise.io.text import read_json, read_start


def is_embedded(path: str | os.PathLike[str]) -> bool:
    """Return whether an image's path is a JSON file's, and not that of an image with a wrong extension."""
    is_json = os.fspath(path).lower().endswith(".json") and os.path.isfile(path)  # noqa: PTH113, which never raises
    return is_json and read_start(Path(path)).lstrip().startswith("{")


def embedded_bytes(path: Path) -> bytes:
    """Return the image file that a labelme file holds."""
    if not isinstance(text := read_json(path).get("imageData"), str):
        raise InputError(f"{path}: not an image, nor a labelme file with imageData")
    try:
        return base64.b64decode(text.rpartition(",")[2])  # web tools write a data URL
    except ValueError as error:
        raise InputError(f"{path}: its imageData is not base64") from error


def named_path(path: str | os.PathLike[str], name: str) -> Path:
    """Return where the image of this `name` is, or would be if it were a file."""
    return Path(path).with_name(name.rpartition("/")[2]) if is_embedded(path) else Path(path)
