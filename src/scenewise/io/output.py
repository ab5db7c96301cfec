"""Output files, written whole or not at all."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from scenewise.errors import InputError


@contextmanager
def whole_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the name `path` if the block ends well, and otherwise leaves no trace."""
    with writing(path):
        if is_stream(path):
            with Path(path).open("wb") as stream:
                yield stream
            return
        target = Path(os.path.realpath(path))  # write through a link, as a plain write would
        made = new_folders(target)
        draft = target.with_name(f".scenewise-{secrets.token_hex(8)}.part")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("xb") as file:
                yield file
            if target.is_file():
                shutil.copymode(target, draft)
            draft.replace(target)
        except BaseException:
            with suppress(OSError):
                draft.unlink(missing_ok=True)
            remove_empty(made)
            raise


def check_outputs(paths: Iterable[str | os.PathLike[str]], inputs: Iterable[str | os.PathLike[str]]) -> None:
    """Raise now, before long work, if a path is one of the `inputs`, is a folder, repeats or cannot be written."""
    paths = list(paths)
    present = map(Path, filter(os.path.exists, map(os.path.realpath, paths)))
    at_risk = {_identity(place) for target in present for place in (target, *target.parents)}
    taken = at_risk.intersection(_identity(one) for one in map(Path, inputs if at_risk else ()) if one.exists())
    targets: set[Path] = set()
    folders: set[Path] = set()
    writable: set[Path] = set()
    for path in paths:
        with writing(path):
            target = Path(os.path.realpath(path))
            if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
                raise InputError(f"{path} is a folder; name the file to write")
            if target.exists() and not taken.isdisjoint(map(_identity, (target, *target.parents))):
                raise InputError(f"{path} is one of the inputs; choose another name for the output")
            if target in targets or target in folders or not targets.isdisjoint(target.parents):
                raise InputError(f"{path} clashes with another output of this run")
            targets.add(target)
            folders.update(target.parents)
            if not is_stream(path) and target.parent not in writable:
                tempfile.TemporaryFile(dir=next(folder for folder in target.parents if folder.exists())).close()
                writable.add(target.parent)


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def new_folders(path: Path) -> list[Path]:
    """Return the folders that must be made to hold a path."""
    return [folder for folder in path.parents if not folder.exists()]


def remove_empty(folders: Iterable[Path]) -> None:
    """Remove those of the folders that hold nothing but each other."""
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            folder.rmdir()


def is_stream(path: str | os.PathLike[str]) -> bool:
    """A device or a pipe, such as /dev/null, is written to but never replaced."""
    return Path(path).is_char_device() or Path(path).is_fifo()


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn a failure to write into an `InputError` that names the path."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror or error}") from error
