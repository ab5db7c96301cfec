"""A folder with a file for each image, written whole or not at all."""

import json
import os
import re
import secrets
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from scenewise.arrays import Floats
from scenewise.errors import InputError
from scenewise.io.box_files.splice import Spans, spliced
from scenewise.io.folders import each_file
from scenewise.io.names import folded, image_stem
from scenewise.io.output import check_outputs, writing
from scenewise.io.results import Folder
from scenewise.io.text import read_bytes

CLASSES = "classes.txt"
RESERVED = (CLASSES, "labels.txt", "readme.txt")
RECEIPT = ".scenewise"
"""The rows' columns, and then each file's name and checksum, which tell a result from labels made by editing one."""
_LITTER = frozenset({RECEIPT, ".DS_Store", "Thumbs.db", "desktop.ini"})


def file_for(image: str, suffix: str) -> str:
    """Return the path of an image's file: inside the folder whatever the name is, and not hidden."""
    *folders, base = re.sub(r"^[A-Za-z]:(?=/)", "", image.replace("\\", "/")).split("/")
    parts = [re.sub(r'[\x00-\x1f<>:"|?*]', "_", part).lstrip(". ") for part in (*folders, image_stem(base))]
    return "/".join([*filter(None, parts[:-1]), (parts[-1] or "_") + suffix])


def check_names(images: Iterable[str], suffix: str) -> None:
    """Raise if two images would share a file, here or on a disk that disregards case."""
    owners = dict.fromkeys(RESERVED, "a file that is not for an image")
    for image in images:
        file = file_for(image, suffix)
        if (owner := owners.setdefault(folded(file), image)) != image:
            raise InputError(f"{owner} and {image} would both be written to {file}; rename one, or use --format coco")


def check_folder(path: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> None:
    """Raise unless the folder is new, empty or an untouched earlier result, and is not among the `inputs`."""
    with writing(path):
        target = Path(os.path.realpath(path))
        check_outputs([target.parent / f"{RECEIPT}-{secrets.token_hex(8)}"], [])
        for source in inputs:
            if (real := source.resolve()).is_relative_to(target) or (target.is_relative_to(real) and real.is_dir()):
                raise InputError(f"{path} overlaps {source}, one of the inputs; choose another name for the output")
        if not target.exists():
            return
        if not target.is_dir():
            raise InputError(f"{path} is a file, and this format is a folder; choose another name for the output")
        if target.is_mount() or Path.cwd().is_relative_to(target):
            raise InputError(f"{path} cannot be replaced as a whole; name a new folder inside it")
        if not _is_untouched(target):
            raise InputError(f"{path} holds files that scenewise did not write, or that were edited; name a new folder")


def write_folder(path: str | os.PathLike[str], folder: Folder) -> None:
    """Write the files in place of an earlier result."""
    check_folder(path)
    target = Path(os.path.realpath(path))
    draft, earlier = (target.with_name(f"{RECEIPT}-{secrets.token_hex(8)}.part") for _ in range(2))
    new_folders = [parent for parent in target.parents if not parent.exists()]
    with writing(path):
        try:
            draft.mkdir(parents=True)
            _fill(draft, *folder)
            check_folder(path)  # again, since a run can take days
            if target.exists():
                shutil.copymode(target, draft)
                target.rename(earlier)
            draft.rename(target)
        except BaseException:
            shutil.rmtree(draft, ignore_errors=True)
            with suppress(OSError):
                for parent in new_folders:
                    parent.rmdir()
                earlier.rename(target)
            raise
    shutil.rmtree(earlier, ignore_errors=True)


def rescored_files(
    root: Path, files: Iterable[Path], counts: Iterable[int], find: Callable[[str], Spans], old: Floats, new: Floats
) -> Iterator[tuple[str, bytes]]:
    """Yield the files, which hold `counts` boxes each, with new scores, and then the lists of classes as they are."""
    start = 0
    for file, count in zip(files, counts, strict=True):
        own = slice(start, start := start + count)
        yield file.relative_to(root).as_posix(), spliced(file, find, old[own], new[own])
    yield from ((file.relative_to(root).as_posix(), read_bytes(file)) for file in filter(is_list, each_file(root)))


def is_list(file: Path) -> bool:
    """Return whether a file is one that names a detector's classes."""
    return file.name.lower() in (CLASSES, "labels.txt", "data.yaml") or file.suffix.lower() in (".names", ".labels")


def stated_columns(folder: Path) -> str:
    """Return the `--columns` of a folder that is as scenewise wrote it, and otherwise nothing."""
    with suppress(OSError, ValueError), (folder / RECEIPT).open(encoding="ascii") as receipt:
        return receipt.readline().strip() if _is_untouched(folder) else ""
    return ""


def _fill(folder: Path, files: Iterable[tuple[str, bytes]], columns: str) -> None:
    with (folder / RECEIPT).open("w", encoding="ascii") as receipt:
        receipt.write(f"{columns}\n")
        for name, content in files:
            # Plain strings, since `Path` interns every name.
            place = os.path.join(folder, name)  # noqa: PTH118
            try:
                os.makedirs(place.removesuffix(name.rpartition("/")[2]), exist_ok=True)  # noqa: PTH103
                with open(place, "xb") as file:  # noqa: PTH123
                    file.write(content)
            except FileExistsError as error:
                raise InputError(f"two images would be written to {name}; rename one, or use --format coco") from error
            receipt.write(json.dumps([name, zlib.crc32(content)]) + "\n")


def _is_untouched(folder: Path) -> bool:
    """Return whether every file is as the receipt has it."""
    count = 0
    with suppress(FileNotFoundError), (folder / RECEIPT).open("rb") as receipt:
        for line in receipt:
            with suppress(OSError, ValueError, TypeError):
                name, checksum = json.loads(line)
                count += zlib.crc32((folder / name).read_bytes()) == checksum
    return count >= _count_contents(folder)


def _count_contents(folder: str | Path) -> int:
    """Count what would be lost with the folder, which includes hidden files and links to folders."""
    return sum(
        _count_contents(entry.path)
        if entry.is_dir(follow_symlinks=False)
        else not (entry.name in _LITTER or entry.name.startswith("._"))
        for entry in os.scandir(folder)
    )
