"""The contents of label files, with every fault as one line that names the place."""

import codecs
import io
import json
import math
import os
import re
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from scenewise.errors import InputError

MAX_BYTES = 4 * 10**9
MAX_DEPTH = 100
TOO_DEEP = f"it is nested deeper than the limit of {MAX_DEPTH} levels"

LARGEST = 1e30  # so that products of coordinates stay finite
_NOT_TEXT = "not UTF-8 text; save it as UTF-8"
_GROUPED = re.compile(r"-?[1-9]\.\d{3}")
_DECIMAL = re.compile(r"-?\d*([.,])\d+")
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


@contextmanager
def opened(path: Path, most: float = MAX_BYTES) -> Iterator[BinaryIO]:
    """Yield a file to read, if it has at `most` so many bytes."""
    try:
        with path.open("rb") as file:
            if (size := os.fstat(file.fileno()).st_size) > most:
                raise InputError(f"{path}: its {size:,} bytes are over the limit of {most // 10**6:,} MB")
            yield file
    except OSError as error:
        raise InputError(f"{path}: cannot read: {error.strerror}") from error


def read_bytes(path: Path, limit: int = -1, most: int = MAX_BYTES) -> bytes:
    """Return a file's first `limit` bytes, or else all of them if there are at `most` so many."""
    with opened(path, most if limit < 0 else math.inf) as file:
        return file.read(limit)


def codec_of(start: bytes) -> str:
    """Return the encoding of a file that starts so. PowerShell's `>` and Excel's "Unicode Text" write UTF-16."""
    marks = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
    return "utf-8" if start.startswith(codecs.BOM_UTF32_LE) else marks.get(start[:2], "utf-8")


def each_line(path: Path, as_written: bool = False) -> Generator[str, None, None]:
    """Yield the lines of `read_text` without holding them. `as_written`, they keep their endings and the mark."""
    with opened(path) as file:
        codec = codec_of(file.peek(4))  # type: ignore[attr-defined]
        with io.TextIOWrapper(file, codec, newline="" if as_written else None) as text:
            try:
                if first := text.readline():
                    yield first if as_written else first.removeprefix("\ufeff")
                yield from text
            except UnicodeDecodeError as error:
                raise InputError(f"{path}: {_NOT_TEXT}") from error


def read_start(path: Path, limit: int = 4000) -> str:
    """Return the ASCII in a file's first bytes: enough to know its format even if it is saved in a wrong encoding."""
    return read_bytes(path, limit).decode("ascii", "ignore").replace("\0", "")


def read_text(path: Path, most: int = MAX_BYTES) -> str:
    """Return the text of a file in UTF-8, or in UTF-16 with its mark."""
    return _decoded(path, as_utf8(read_bytes(path, most=most)))


def read_lines(path: Path) -> list[str]:
    """Return the lines that are not blank, trimmed."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def read_json(path: Path) -> Any:
    """Return the value in a JSON file."""
    return parse_json(path, read_bytes(path))


def parse_json(path: Path, content: bytes) -> Any:
    """Return `read_json` for content that is at hand."""
    content = as_utf8(content)
    too_deep, text = _is_too_deep(content), _decoded(path, content)
    del content
    if too_deep:
        raise InputError(f"{path}: {TOO_DEEP}")
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if not text.strip():
            raise InputError(f"{path}: the file is empty") from error
        raise InputError(f"{path}, line {error.lineno}: not valid JSON: {_cause(error)}") from error
    except ValueError as error:
        raise InputError(f"{path}: a number has thousands of digits") from error


def number(text: str, what: str) -> float:
    """Return a finite number. A decimal comma is accepted unless it could be grouping thousands."""
    text = text.strip()
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
        raise InputError(f"{what} is {text!r}, which can be read in two ways; use a decimal point and no grouping")
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{what} is {text!r:.60}, not a number" if text else f"{what} is missing")
    if abs(value) > LARGEST:
        raise InputError(f"{what} is {value:g}, which is too large")
    return value


def check_grouping(rows: Iterable[tuple[int, Sequence[str]]], places: Collection[int]) -> None:
    """Raise if a cell at one of these `places` can be 1020 as well as 1.02. Each row comes with its line's number.

    That is for semicolons or tabs between the cells, where a spreadsheet may group thousands with points. The
    rows may be gone through twice.
    """
    own = ((line, cells[k]) for line, cells in rows for k in places if k < len(cells))
    if odd := next((one for one in own if _GROUPED.fullmatch(one[1])), None):
        others = (cell for _, cells in rows for cell in cells if not _GROUPED.fullmatch(cell))
        if {found[1] for found in map(_DECIMAL.fullmatch, others) if found} != {"."}:
            raise InputError(f"line {odd[0]}: {odd[1]!r} can be read in two ways; save the numbers with no grouping")


def flag(value: object, what: str) -> bool:
    """Return a yes-or-no value however it is spelled; an absent one is no."""
    word = str(value).strip().lower()
    if word in ("1", "1.0", "true", "yes"):
        return True
    if word in ("0", "0.0", "false", "no", "", "none", "unspecified"):
        return False
    raise InputError(f"{what} is {value!r:.60}, not 0 or 1")


@contextmanager
def at(place: object) -> Iterator[None]:
    """Put the place, such as a file and a line, before the message of an `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def as_utf8(content: bytes) -> bytes:
    """Return UTF-16 as UTF-8 with no mark, and anything else as it is."""
    if codec_of(content) != "utf-8":
        with suppress(UnicodeError):
            return content.decode("utf-16").encode()
    return content


def _decoded(path: Path, content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: {_NOT_TEXT}") from error


def _is_too_deep(content: bytes) -> bool:
    """Count JSON's brackets outside its strings. The count passes the limit before a byte can overflow."""
    marks = content.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_STEPS, _NOT_STRUCTURE)
    steps = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    return bool(np.frombuffer(steps, np.int8).cumsum(dtype=np.int8).max(initial=0) > MAX_DEPTH)


def _cause(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[max(error.pos - 200, 0) : error.pos].rstrip(), error.doc[error.pos : error.pos + 200]
    if error.msg.startswith("Invalid \\"):
        return "a backslash must be written twice; in a path, / also does"
    if not rest.strip() or error.msg.startswith("Unterminated"):
        return "the file is cut short"
    if rest.startswith(("//", "/*", "#")):
        return "it has a comment, which JSON does not allow"
    if re.match(r".?,\s*[]}]", before[-1:] + rest):  # Python points at the bracket, or from 3.13 at the comma
        return "it has a comma before a closing bracket"
    if rest.startswith(("'", "\u201c")):
        return 'its strings must be in plain double quotes (")'
    return "more follows the first value; a file holds only one" if error.msg == "Extra data" else error.msg
