"""What describes a YOLO set: `data.yaml`, or Darknet's `.data` and `.names` files, and the paths in them."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from scenewise.errors import InputError
from scenewise.io.folders import absolute, is_litter
from scenewise.io.images import is_image_name
from scenewise.io.markup import read_yaml
from scenewise.io.names import DEEPEST, class_name, clean_name, examples
from scenewise.io.splits import split_named, with_empty
from scenewise.io.text import at, read_lines, read_start, read_text

MOST_UNNAMED_CLASSES = 10_000
_CLASS_FILES = ("*.names", "classes.txt", "_darknet.labels")


@dataclass(frozen=True)
class Config:
    """Class names if known, and each split's folders or lists of images, as written and relative to a base."""

    classes: tuple[str, ...] | None = None
    splits: dict[str, list[str]] = field(default_factory=dict)
    bases: tuple[Path, ...] = ()
    sources: tuple[Path, ...] = ()
    keypoints: bool = False


def find_config(path: Path, files: Sequence[Path]) -> Config:
    """Return the configuration that `path` is or holds. Failing that, return whatever names the classes near it."""
    for suffixes, mark, read in (
        ((".yaml", ".yml"), r"(?i)\b(names|nc)\W?\s*:", _yaml),
        ((".data",), r"(?i)names\s*=", _data),
    ):
        found = [file for file in files if file.suffix.lower() in suffixes]
        found = [file for file in found if file == path or re.search(mark, read_start(file, 100_000))]
        found = [file for file in found if file == path / "data.yaml"] or found
        if len(found) > 1:
            raise InputError(f"{path} describes several data sets; name one of {examples(found)}")
        if found:
            return read(found[0])
    texts = [file for file in files if file.suffix.lower() == ".txt"]
    if not texts:
        return Config()
    folder = path if path.is_dir() else path.parent
    named = [file for file in texts if file == path or (file.parent == path and split_named(file.stem))]
    named = with_empty(folder, list(filter(_lists_images, named)), named)
    lists = {split_named(file.stem): [file.name] for file in named}
    config = _classes_near(folder, files)
    return replace(config, splits=lists, bases=(folder,), sources=config.sources or ((path,) if lists else ()))


def label_path(path: Path) -> Path:
    """Return where the labels of an image, or of a folder of images, are by custom."""
    parts = list(path.parts)
    if places := [place for place, part in enumerate(parts) if part.lower() == "images"]:
        parts[places[-1]] = "labels"
    return Path(*parts).with_suffix(".txt") if is_image_name(path.name) else Path(*parts)


def resolve(written: str, bases: Sequence[Path]) -> Path:
    """Return the place that a path means: as written, or else without its first folders, such as Roboflow's `../`.

    It is enough that the labels are there. A folder that names a split is never dropped.
    """
    if len(parts := clean_name(written).rstrip("/").split("/")) > DEEPEST:
        raise InputError(f"the path {written:.60}... has more than {DEEPEST} folders")
    last = max((place for place, part in enumerate(parts[:-1]) if split_named(part)), default=len(parts) - 1)
    tried = list(dict.fromkeys(absolute(base / "/".join(parts[start:])) for start in range(last + 1) for base in bases))
    for place in tried:
        beside = place.with_suffix(".txt") if is_image_name(place.name) else place
        if any(map(os.path.exists, (place, label_path(place), beside))):
            return place
    raise InputError(f"cannot find {written}; tried {', '.join(map(str, tried))}")


def _lists_images(file: Path) -> bool:
    return is_image_name("".join(read_start(file, 1000).strip().splitlines()[:1]).strip())


def _classes_near(folder: Path, files: Sequence[Path]) -> Config:
    found = [file for file in files if any(file.match(pattern) for pattern in _CLASS_FILES)]
    if len({_class_lines(file) for file in found}) > 1:
        raise InputError(f"{folder} has lists of classes that differ: {examples(found)}")
    for parent in (folder, *folder.parents[:2]):  # one split's folder may have been named
        if not found and (parent / "data.yaml").is_file():
            return _yaml(parent / "data.yaml")
        found = found or [file for pattern in _CLASS_FILES for file in _matching(parent, pattern)]
    return Config(_class_lines(found[0]), sources=(found[0],)) if found else Config()


def _matching(folder: Path, pattern: str) -> list[Path]:
    return sorted(file for file in folder.glob(pattern) if not is_litter(file.name))


def _class_lines(file: Path) -> tuple[str, ...]:
    lines = read_text(file).strip().splitlines()
    with at(file):
        return _checked(lines)


def _checked(names: Sequence[Any]) -> tuple[str, ...]:
    classes = tuple(class_name(name) if isinstance(name, str) else "" for name in names)
    first: dict[str, int] = {}
    for index, name in enumerate(classes):
        if not name or first.setdefault(name, index) != index:
            raise InputError(f"two classes are named {name!r}" if name else f"class {index} has no name")
    return classes


def _split_entries(settings: dict[str, Any]) -> dict[str, list[str]]:
    return {
        split_named(key): [str(entry) for entry in (value if isinstance(value, list) else [value])]
        for key, value in settings.items()
        if key.isalpha() and split_named(key) and value and value not in ("null", "~", "None")
    }


def _yaml(file: Path) -> Config:
    document = read_yaml(file)
    settings = {key.lower(): value for key, value in document.items()} if isinstance(document, dict) else {}
    with at(file):
        names, count = settings.get("names"), str(settings.get("nc", ""))
        count = count if len(count) < 100 else ""
        if isinstance(names, dict):
            names = [names.get(str(index)) for index in range(len(names))]
        elif names is None and count.isdecimal():
            if int(count) > MOST_UNNAMED_CLASSES:
                raise InputError(f"nc is {count}, over the limit of {MOST_UNNAMED_CLASSES} classes without names")
            names = [str(index) for index in range(int(count))]
        if not isinstance(names, list):
            raise InputError("not a format scenewise reads: a data.yaml has 'names', a list or a map from 0")
        if count.isdecimal() and int(count) != len(names):
            raise InputError(f"nc is {count}, but there are {len(names)} names")
        bases = (file.parent / clean_name(settings.get("path", "")), file.parent)
        return Config(_checked(names), _split_entries(settings), bases, (file,), "kpt_shape" in settings)


def _data(file: Path) -> Config:
    pairs = (line.partition("=") for line in read_lines(file))
    settings = {key.strip().lower(): value.strip().strip("\"'") for key, _, value in pairs}
    with at(file):
        if not settings.get("names"):
            raise InputError("not a format scenewise reads: a Darknet .data file has a line 'names = ...'")
        names = resolve(settings["names"], (file.parent,))
    return Config(_class_lines(names), _split_entries(settings), (file.parent,), (file, names))
