"""Which part of a data set a file belongs to, and which part a command gets."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from scenewise.errors import InputError
from scenewise.io.text import read_start

_Item = TypeVar("_Item")

WHOLE = ""
"""The name of the one part of a set that has no splits."""
_SPELLINGS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
    "trainval": "trainval",
}


def split_named(*names: str) -> str:
    """Return the split that the first telling name mentions, as `instances_val2017` does, or else `WHOLE`."""
    words = (word.lower() for name in names for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))
    return next((_SPELLINGS[word] for word in words if word in _SPELLINGS), WHOLE)


def split_per_file(root: Path, files: Sequence[Path]) -> dict[str, Path]:
    """Name the splits of a format that has one label file for each. Files of the same split go by their own names."""
    if root in files:
        return {WHOLE: root}
    names = [file.relative_to(root).with_suffix("") for file in files]
    words = [split_named(*reversed(name.parts)) for name in names]
    if len(files) == 1:
        return {words[0]: files[0]}
    stems = [name.name for name in names]
    return {
        word if word and words.count(word) == 1 else name.name if stems.count(name.name) == 1 else name.as_posix(): file
        for word, name, file in zip(words, names, files, strict=True)
    }


def with_empty(root: Path, found: Sequence[Path], files: Iterable[Path]) -> list[Path]:
    """Add to the label files `found` the empty files of other splits, lest the set seem to lack those splits."""

    def split_of(file: Path) -> str:
        return split_named(*reversed(file.relative_to(root).parts))

    taken = {WHOLE, *map(split_of, found)}
    return [*found, *(file for file in files if found and split_of(file) not in taken and not read_start(file).strip())]


def split_per_folder(root: Path, files: Iterable[Path]) -> dict[str, list[Path]]:
    """Group label files of one image each by the split that their folders name."""
    return grouped((split_named(*file.parts[len(root.parts) : -1]), file) for file in files)


def grouped(items: Iterable[tuple[str, _Item]]) -> dict[str, list[_Item]]:
    """Group items by their splits. Beside those of a split, the items of none are `other`."""
    groups = defaultdict(list)
    for split, item in items:
        groups[split].append(item)
    if WHOLE in groups and len(groups) > 1:
        groups["other"] = groups.pop(WHOLE)
    return dict(groups)


def choose_split(path: Path, splits: Collection[str], asked: str | None, default: str) -> str:
    """Return the split that was asked for; failing that the only one, or the default."""
    if asked is None and len(splits) == 1:
        return next(iter(splits))
    wanted = default if asked is None else asked
    if wanted in splits:
        return wanted
    if len(same := [name for name in splits if _plain(name) == _plain(wanted)]) == 1:
        return same[0]
    if WHOLE not in splits:
        raise InputError(f"{path} has no split named {wanted!r}; choose one of {', '.join(splits)} with --split")
    if _plain(wanted) and _plain(wanted) == split_named(path.name, path.parent.name):
        return WHOLE
    raise InputError(f"{path} has no splits, so there is none named {wanted!r}; leave out --split to use it whole")


def _plain(name: str) -> str:
    """Return one spelling for `val`, `Valid` and `val2017`."""
    return _SPELLINGS.get(name.lower().rstrip("0123456789"), name.lower())
