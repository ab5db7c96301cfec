"""JSON as text: lists written an entry at a time, and scores changed in place."""

import json
from collections.abc import Iterable
from typing import IO


def write_list(file: IO[bytes], entries: Iterable[object]) -> None:
    """Write a list as its entries come, one to a line."""
    file.write(b"[")
    for position, entry in enumerate(entries):
        file.write((b",\n" if position else b"\n") + json.dumps(entry).encode())
    file.write(b"]")
