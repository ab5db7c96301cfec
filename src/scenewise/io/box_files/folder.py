"""A folder with a file for each image, written whole or not at all."""

import json
import os
import re
import secrets
import shutil
import unicodedata
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from scenewise.errors import InputError
from scenewise.io.names import image_stem
from scenewise.io.output import check_outputs, writing

CLASSES = "classes.txt"
RECEIPT = ".scenewise"
"""Each file's name and checksum. It tells an earlier result from labels, even from those made by editing a result."""
_LITTER = frozenset({RECEIPT, ".DS_Store", "Thumbs.db", "desktop.ini"})


def file_for(image: str, suffix: str) -> str:
    """Return the path of an image's file: inside the folder whatever the name is, and not hidden."""
    *folders, base = re.sub(r"^[A-Za-z]:(?=/)", "", image.replace("\\", "/")).split("/")
    parts = [re.sub(r'[\x00-\x1f<>:"|?*]', "_", part).lstrip(". ") for part in (*folders, image_stem(base))]
    return "/".join([*filter(None, parts[:-1]), (parts[-1] or "_") + suffix])


def check_names(images: Iterable[str], suffix: str) -> None:
    """Raise if two images would share a file, here or on a disk that disregards case."""
    owners = {CLASSES: "the list of classes"}
    for image in images:
        file = file_for(image, suffix)
        if (owner := owners.setdefault(unicodedata.normalize("NFC", file).casefold(), image)) != image:
            raise InputError(f"{owner} and {image} would both be written to {file}; rename one, or use --format coco")


def check_folder(path: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> None:
    """Raise unless the folder is new, empty or an untouched earlier result, and is not among the `inputs`."""
    with writing(path):
        target = Path(os.path.realpath(path))
        check_outputs([target.parent / f"{RECEIPT}-{secrets.token_hex(8)}"], [])
        if not target.exists():
            return
        if not target.is_dir():
            raise InputError(f"{path} is a file, and this format is a folder; choose another name for the output")
        if target.is_mount() or Path.cwd().is_relative_to(target):
            raise InputError(f"{path} cannot be replaced as a whole; name a new folder inside it")
        if any(source.resolve().is_relative_to(target) for source in inputs):
            raise InputError(f"{path} is or holds one of the inputs; choose another name for the output")
        present = sum(file not in _LITTER for _, _, files in os.walk(target) for file in files)
        if present > _untouched(target):
            raise InputError(f"{path} holds files that scenewise did not write, or that were edited; name a new folder")


def write_folder(path: str | os.PathLike[str], files: Iterable[tuple[str, bytes]]) -> None:
    """Write the files, each a relative path and its content, in place of an earlier result."""
    check_folder(path)
    target = Path(os.path.realpath(path))
    draft, earlier = (target.with_name(f"{RECEIPT}-{secrets.token_hex(8)}.part") for _ in range(2))
    new_folders = [folder for folder in target.parents if not folder.exists()]
    with writing(path):
        try:
            draft.mkdir(parents=True)
            _fill(draft, files)
            check_folder(path)  # again, since a run can take days
            if target.exists():
                shutil.copymode(target, draft)
                target.rename(earlier)
            draft.rename(target)
        except BaseException:
            shutil.rmtree(draft, ignore_errors=True)
            with suppress(OSError):
                for folder in new_folders:
                    folder.rmdir()
                earlier.rename(target)
            raise
    shutil.rmtree(earlier, ignore_errors=True)


def _fill(folder: Path, files: Iterable[tuple[str, bytes]]) -> None:
    with (folder / RECEIPT).open("w", encoding="ascii") as receipt:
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


def _untouched(folder: Path) -> int:
    """Return how many files are as the receipt has them."""
    count = 0
    with suppress(FileNotFoundError), (folder / RECEIPT).open("rb") as receipt:
        for line in receipt:
            with suppress(OSError, ValueError, TypeError):
                name, checksum = json.loads(line)
                count += zlib.crc32((folder / name).read_bytes()) == checksum
    return count
