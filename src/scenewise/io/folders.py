"""The files under a folder, in the order that a person expects."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from scenewise.errors import InputError

_LITTER = frozenset(
    (
        *("__macosx", "icon\r", "@eadir", "lost+found"),
        *("$recycle.bin", "system volume information", "thumbs.db", "ehthumbs.db", "desktop.ini"),
    )
)
_HIDDEN = (".", "~$")  # the second marks a file that Office has open


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Return a sort key that disregards case and puts `2.jpg` before `10.jpg`."""
    pieces = re.split(r"(\d{1,255})", name.casefold())
    return [int(piece) if position % 2 else piece for position, piece in enumerate(pieces)], name


def is_litter(name: str) -> bool:
    """Return whether a file or folder is hidden, or was left by an operating system."""
    return name.startswith(_HIDDEN) or name.casefold() in _LITTER


def list_files(folder: Path, deep: bool = True) -> list[Path]:
    """Return the files, at any depth if `deep`, in natural order, without hidden ones and operating systems' litter."""
    return list(each_file(folder, deep))


def each_file(folder: Path, deep: bool = True) -> Iterator[Path]:
    """Yield those files without holding them."""
    try:
        yield from _walk(folder, frozenset(), deep)
    except OSError as error:
        raise InputError(f"{error.filename}: cannot list the folder: {error.strerror}") from error


def _walk(folder: Path, above: frozenset[Path], deep: bool) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # a link back to a parent
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: natural_key(entry.name)):
        if is_litter(entry.name):
            continue
        if not entry.is_dir():
            yield folder / entry.name
        elif deep:
            yield from _walk(folder / entry.name, above | {real}, deep)


def absolute(path: str | os.PathLike[str]) -> Path:
    """Return a full path without `..`. Links stay, since a linked image belongs where the link is."""
    return Path(os.path.normpath(Path(path).expanduser().absolute()))
