"""New scores put into a file's text, so that every other byte stays."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

from scenewise.arrays import Floats
from scenewise.errors import InputError
from scenewise.io.text import read_bytes

Spans: TypeAlias = Sequence[tuple[int, int]]


def spliced(path: Path, find: Callable[[str], Spans], old: Floats, new: Floats) -> bytes:
    """Return the file with the changed scores replaced. `find` gives each one's start and end, in file order."""
    return splice(read_bytes(path) if path.is_file() else b"", path, find, old, new)


def splice(content: bytes, path: Path, find: Callable[[str], Spans], old: Floats, new: Floats) -> bytes:
    """Return `spliced` for content that is at hand."""
    codec = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}.get(content[:2], "utf-8")
    try:
        text = content.decode(codec, "surrogateescape")
        spans = find(text)
        written = [text[start:end] for start, end in spans]
        same = [float(score.replace(",", ".")) for score in written] == old.tolist()
    except (InputError, LookupError, TypeError, ValueError):
        same = False
    if not same:
        raise InputError(f"{path} has changed since it was read, or is a pipe; rescore a file that is complete")
    mark, pieces, done = "," if any("," in score for score in written) else ".", [], 0
    for (start, end), before, after in zip(spans, old.tolist(), new.tolist(), strict=True):
        if after != before:
            pieces += [text[done:start], repr(after).replace(".", mark)]
            done = end
    return "".join([*pieces, text[done:]]).encode(codec, "surrogateescape")
