"""JSON whose lists are read and rewritten a stretch at a time, so that a file of any length is never held."""

import io
import json
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias, TypeVar

import numpy as np

from scenewise.arrays import Ints
from scenewise.errors import InputError
from scenewise.io.box_files.splice import changed
from scenewise.io.text import MAX_DEPTH, as_utf8, codec_of, opened, parse_json, read_bytes

Parsed = TypeVar("Parsed")
_Cuts: TypeAlias = list[int]
"""Where a list's `[` is in the file, then some of the commas between its entries, and then its `]`."""

_BLOCK = 2**18
_QUOTE, _COMMA, _OPEN, _CLOSE = 1, 2, 3, 4
_KINDS = bytes(dict(zip(b'",[{]}', (1, 2, 3, 3, 4, 4), strict=True)).get(code, 0) for code in range(256))


class _MalformedError(Exception):
    """Only a parser of the whole file can say what is wrong, and on which line."""


class JsonFile:
    """A file that is a list, or an object with lists. A pipe, and text in UTF-16, are held after all."""

    def __init__(self, path: Path) -> None:
        self.path, self._is_file = path, os.path.isfile(path)  # noqa: PTH113, which never raises
        self._codec = codec_of(read_bytes(path, 4)) if self._is_file else ""
        self._held = None if self._codec == "utf-8" else as_utf8(read_bytes(path))
        self._lists: list[_Cuts] = []

    @contextmanager
    def parsed(self, long: Collection[str]) -> Iterator[Any]:
        """Yield the file's value, with a `LongList` for the file's own list, or for the members that are `long`."""
        try:
            yield self._outline(long)
        except _MalformedError:
            parse_json(self.path, read_bytes(self.path) if self._held is None else self._held)
            raise changed(self.path) from None

    def text(self, start: int, end: int) -> bytes:
        """Return the entries between two cuts as a list of their own."""
        with self._opened() as file:
            return b"[%b]" % _between(file, start + 1, end)

    def rewritten(self, cuts: _Cuts, edit: Callable[[int, bytes], bytes]) -> Iterator[bytes]:
        """Yield the file in pieces. `edit` gets each stretch of one list, with its position among them."""
        if not self._is_file:
            raise changed(self.path)
        now = JsonFile(self.path)
        try:
            if now._find_lists() != self._lists:
                raise changed(self.path)
        except _MalformedError:
            raise changed(self.path) from None
        if now._codec == "utf-8":
            yield from now._edited(cuts, edit)
        else:
            yield ("\ufeff" + b"".join(now._edited(cuts, edit)).decode()).encode(now._codec)

    def _edited(self, cuts: _Cuts, edit: Callable[[int, bytes], bytes]) -> Iterator[bytes]:
        with self._opened() as file:
            yield from (_between(file, start, min(start + _BLOCK, cuts[0])) for start in range(0, cuts[0], _BLOCK))
            for position, (start, end) in enumerate(pairwise(cuts)):
                yield _between(file, start, start + 1) + edit(position, self.text(start, end))[1:-1]
            file.seek(cuts[-1])
            yield from iter(lambda: file.read(_BLOCK), b"")

    def _opened(self) -> AbstractContextManager[BinaryIO]:
        return opened(self.path) if self._held is None else nullcontext(io.BytesIO(self._held))

    def _outline(self, long: Collection[str]) -> Any:
        """Parse a copy in which each list holds only its own number."""
        self._lists, pieces, done = self._find_lists(), [], 0
        with self._opened() as file:
            for number, cuts in enumerate(self._lists):
                pieces += [_between(file, done, cuts[0] + 1), b"%d" % number]
                done = cuts[-1]
            file.seek(done)
            top = loaded(b"".join([*pieces, file.read()]).removeprefix("\ufeff".encode()))
        if isinstance(top, list):
            return LongList(self, self._lists[0])
        for key, value in top.items() if isinstance(top, dict) else ():
            if isinstance(value, list):
                entries = LongList(self, self._lists[value[0]])
                top[key] = entries if key in long else entries.whole()
        return top

    def _find_lists(self) -> list[_Cuts]:
        """Return the cuts of the file's own list, or of its members' lists: about one in each block."""
        lists: list[_Cuts] = []
        depth = level = 0
        inside = False
        with self._opened() as file:
            for offset, block, places, kinds in _marks(file):
                steps = (kinds == _OPEN).astype(np.int64) - (kinds == _CLOSE)
                depths = depth + steps.cumsum()
                if depths.max() > MAX_DEPTH:
                    raise _MalformedError
                depth, level = int(depths[-1]), level or (1 if block[places[0]] == ord("[") else 2)
                for place in places[(steps != 0) & (depths + (steps < 0) == level)].tolist():
                    if inside:
                        lists[-1].append(offset + place)
                    if inside := block[place] == ord("["):
                        lists.append([offset + place])
                commas = offset + places[(kinds == _COMMA) & (depths == level)]
                if inside and len(commas) and commas[-1] > lists[-1][-1]:
                    lists[-1].append(int(commas[-1]))
        if inside:
            raise _MalformedError
        return lists


@dataclass(frozen=True, eq=False)
class LongList:
    """A list that stays in its file."""

    file: JsonFile
    cuts: _Cuts

    def each(self, parse: Callable[[bytes], Parsed]) -> Iterator[Parsed]:
        """Yield what `parse` makes of each stretch of entries, which it gets as the text of a list."""
        for start, end in pairwise(self.cuts):
            text = self.file.text(start, end)
            if len(self.cuts) > 2 and not text[1:-1].strip():  # a comma too many
                raise _MalformedError
            try:
                yield parse(text)
            except InputError:
                parse(self.file.text(self.cuts[0], self.cuts[-1]))  # whose error counts the entries from the first
                raise

    def whole(self) -> list[Any]:
        return [entry for entries in self.each(loaded) for entry in entries]

    def rewritten(self, counts: Sequence[int], edit: Callable[[bytes, slice], bytes]) -> Iterator[bytes]:
        """Yield the file in pieces. The stretches hold `counts` boxes, and `edit` gets each with its boxes' rows."""
        rows = [slice(*ends) for ends in pairwise(accumulate(counts, initial=0))]
        return self.file.rewritten(self.cuts, lambda position, text: edit(text, rows[position]))


def loaded(text: bytes) -> Any:
    """Return the value of a part of a file, within `JsonFile.parsed`."""
    try:
        return json.loads(text.decode())
    except ValueError:
        raise _MalformedError from None


def _between(file: BinaryIO, start: int, end: int) -> bytes:
    file.seek(start)
    return file.read(end - start)


def _marks(file: BinaryIO) -> Iterator[tuple[int, bytes, Ints, Ints]]:
    """Yield each block's offset and bytes, and the places and kinds of its brackets and commas outside strings."""
    offset, in_string = 0, False
    while block := file.read(_BLOCK):
        if b"\\" in block:
            block = block.replace(b"\\\\", b"__")
            block = (block + file.read(block.endswith(b"\\"))).replace(b'\\"', b"__")
        codes = np.frombuffer(block.translate(_KINDS), np.uint8)
        kinds = codes[places := np.flatnonzero(codes != 0)]
        quoted = np.logical_xor.accumulate(np.append(in_string, kinds == _QUOTE))
        if (kept := ~quoted[1:] & (kinds != _QUOTE)).any():
            yield offset, block, places[kept], kinds[kept]
        offset, in_string = offset + len(block), quoted[-1]
