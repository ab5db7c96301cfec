"""New scores put into a file's text, so that every other byte stays."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeAlias

from scenewise.arrays import Floats
from scenewise.errors import InputError
from scenewise.io.text import codec_of, each_line, read_bytes

Spans: TypeAlias = Sequence[tuple[int, int]]
_ROWS = 2048


def spliced(path: Path, find: Callable[[str], Spans], old: Floats, new: Floats) -> bytes:
    """Return the file with the changed scores replaced. `find` gives each one's start and end, in file order."""
    return splice(read_bytes(path) if path.is_file() else b"", path, find, old, new)


def spliced_lines(
    path: Path, lines: Sequence[int], find: Callable[[Sequence[int], str], Spans], mark: str, old: Floats, new: Floats
) -> Iterator[bytes]:
    """Yield `spliced` in pieces, for rows that end on these `lines`. `find` gets a piece, and the rows' lines in it.

    `mark` is the scores' decimal mark, which a piece with only whole ones does not show.
    """
    if not path.is_file():
        raise changed(path)
    codec, done = codec_of(read_bytes(path, 4)), 0
    with closing(each_line(path, as_written=True)) as written:
        for own in (slice(start, start + _ROWS) for start in range(0, len(lines), _ROWS)):
            ends = [line - done for line in lines[own]]
            done += ends[-1]
            content = "".join(islice(written, ends[-1])).encode(codec)
            yield splice(content, path, partial(find, ends), old[own], new[own], codec, mark)
        yield from (line.encode(codec) for line in written)


def changed(path: Path) -> InputError:
    return InputError(f"{path} has changed since it was read, or is a pipe; rescore a file that is complete")


def splice(
    content: bytes, path: Path, find: Callable[[str], Spans], old: Floats, new: Floats, codec: str = "", mark: str = "."
) -> bytes:
    """Return `spliced` for content that is at hand. A piece of a file needs its `codec` and decimal `mark`."""
    codec = codec or codec_of(content)
    try:
        text = content.decode(codec, "surrogateescape")
        spans = find(text)
        written = [text[start:end] for start, end in spans]
        same = [float(score.replace(",", ".")) for score in written] == old.tolist()
    except (InputError, LookupError, TypeError, ValueError):
        same = False
    if not same:
        raise changed(path)
    mark, pieces, done = "," if any("," in score for score in written) else mark, [], 0
    for (start, end), before, after in zip(spans, old.tolist(), new.tolist(), strict=True):
        if after != before:
            pieces += [text[done:start], repr(after).replace(".", mark)]
            done = end
    return "".join([*pieces, text[done:]]).encode(codec, "surrogateescape")
