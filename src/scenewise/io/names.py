"""Matching image names that were written on other machines, from other folders or without an extension."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice

from scenewise.io.images import is_image_name
from scenewise.io.video import is_video_name

DEEPEST = 64  # of a path's last parts that are compared, since the work grows with their square


def clean_name(name: object) -> str:
    """Return a path from a label file trimmed, with forward slashes."""
    return str(name).replace("\0", "").strip().replace("\\", "/").removeprefix("./")


def class_name(name: object) -> str:
    """Return a class name with its spaces and accents in one form, so that names that look alike are equal."""
    return " ".join(unicodedata.normalize("NFC", str(name)).replace("\0", "").split())


def folded(name: str) -> str:
    """Return a key that is the same for names that many disks mix up."""
    return unicodedata.normalize("NFC", name).casefold()


def image_stem(name: str) -> str:
    """Return the base name without an image's extension. Any other dot is part of the name."""
    base = name.rpartition("/")[2]
    return base.rpartition(".")[0] if is_image_name(base) else base


def camera_of(name: str, clip: str | None) -> str:
    """Return the camera that took an image: its folder, or its video's, relative to the input; "" at the top.

    MOTChallenge's `img1` does not count, so that a sequence has one camera whichever of its folders is named.
    """
    folders = (clip if clip and is_video_name(clip) else name).split("/")[:-1]
    return "/".join(folders[:-1] if folders[-1:] == ["img1"] else folders)


def examples(names: Iterable[object]) -> str:
    """Return the first few names, for a message."""
    first = [str(name) for name in islice(names, 4)]
    return ", ".join([*first[:3], "..."] if len(first) > 3 else first)


class Counted(str):
    """A note that shows a few of its `names`, and keeps them all."""

    what: str
    names: Sequence[object]


def counted(what: str, names: Sequence[object]) -> str:
    """Return a note that says how many there are of something, with examples."""
    note = Counted(f"{what}: {len(names)} ({examples(names)})")
    note.what, note.names = what, names
    return note


def without(notes: Iterable[str], *kinds: str) -> list[str]:
    """Return the notes but for those that count one of these kinds of thing."""
    return [note for note in notes if not (isinstance(note, Counted) and note.what in kinds)]


class NameIndex:
    """Finds, among many names, those that can mean the same image as a given one."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = dict.fromkeys(names)
        self._by_ending: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
        for name in self._names:
            for ending in _endings(name):
                self._by_ending[ending].append(name)

    def matches(self, name: str) -> list[str]:
        """Return the name itself, or else those that share its longest ending. Several mean that it is ambiguous.

        Endings disregard case and how accents are encoded, and as a last resort the extension.
        """
        if name in self._names:
            return [name]
        return next((self._by_ending[ending] for ending in _endings(name) if ending in self._by_ending), [])


def bare_name(name: str) -> str:
    """Return what any two names have in common if a `NameIndex` can match them."""
    base = _parts(name)[-1]
    for _ in range(DEEPEST):  # as in `a.jpg.png`
        if not is_image_name(base):
            break
        base = image_stem(base)
    return base


def _parts(name: str) -> list[str]:
    return unicodedata.normalize("NFKC", name).replace("\0", "").casefold().split("/")[-DEEPEST:]


def _endings(name: str) -> list[tuple[str, ...]]:
    *folders, base = _parts(name)
    lasts = dict.fromkeys([base, image_stem(base)])
    return [(*folders[start:], last) for start in range(len(folders) + 1) for last in lasts]
