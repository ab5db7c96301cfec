"""The files under a folder, in the order that a person expects."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from scenewise.errors import InputError

_LITTER = frozenset({"__macosx", "$recycle.bin", "system volume information", "@eadir", "lost+found"})


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Return a sort key that disregards case and puts `2.jpg` before `10.jpg`."""
    pieces = re.split(r"(\d+)", name.casefold())
    return [int(piece) if position % 2 else piece for position, piece in enumerate(pieces)], name


def list_files(folder: Path) -> list[Path]:
    """Return the files at any depth in natural order, without hidden ones and what operating systems leave behind."""
    try:
        return list(_walk(folder, frozenset()))
    except OSError as error:
        raise InputError(f"{error.filename}: cannot list the folder: {error.strerror}") from error


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # a link back to a parent
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: natural_key(entry.name)):
        if entry.name.startswith(".") or entry.name.casefold() in _LITTER:
            continue
        if entry.is_dir():
            yield from _walk(folder / entry.name, above | {real})
        else:
            yield folder / entry.name


def absolute(path: str | os.PathLike[str]) -> Path:
    """Return a full path without `..`. Links stay, since a linked image belongs where the link is."""
    return Path(os.path.normpath(Path(path).expanduser().absolute()))
