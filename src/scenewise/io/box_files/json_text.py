"""JSON as text: lists written an entry at a time, and scores changed in place."""

import json
import re
from collections.abc import Callable, Iterable
from typing import IO, Any

from scenewise.io.box_files.splice import Spans


def write_list(file: IO[bytes], entries: Iterable[object]) -> None:
    """Write a list as its entries come, one to a line."""
    file.write(b"[")
    for position, entry in enumerate(entries):
        file.write((b",\n" if position else b"\n") + json.dumps(entry).encode())
    file.write(b"]")


def spans_of(key: str, owners: Callable[[Any], Iterable[dict[str, Any]]], text: str) -> Spans:
    """Return where the number under `key` stands, in each object that `owners` picks from the parsed text."""
    # A quote inside a string is escaped, so this matches only real keys. JSON lets any letter of a key be escaped too.
    letters = "".join(rf"(?:{letter}|\\u(?i:{ord(letter):04x}))" for letter in key)
    pattern = re.compile(rf'("{letters}"\s*:\s*)(?:"((?:[^"\\]|\\.)*)"|([-+.\w]+))')
    spans: list[tuple[int, int]] = []

    def numbered(match: re.Match[str]) -> str:
        spans.append(match.span(match.lastindex or 0))
        return f"{match[1]}{len(spans) - 1}"

    # Other objects can have the key too. Parsing a copy whose values are their own positions tells them apart.
    document = json.loads(pattern.sub(numbered, text))
    return [spans[owner[key]] for owner in owners(document)]
