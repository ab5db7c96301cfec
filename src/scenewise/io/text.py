"""The contents of label files, with every fault as one line that names the place."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from scenewise.errors import InputError


def read_bytes(path: Path, limit: int = -1) -> bytes:
    """Return a file's bytes, or only its first `limit`."""
    try:
        with path.open("rb") as file:
            return file.read(limit)
    except OSError as error:
        raise InputError(f"{path}: cannot read: {error.strerror}") from error


def read_text(path: Path) -> str:
    """Return a UTF-8 file's text."""
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error


def read_lines(path: Path) -> list[str]:
    """Return the lines that are not blank, trimmed."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def read_json(path: Path) -> Any:
    """Return the value in a JSON file."""
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from error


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
        raise InputError(f"{what} is {text!r}, not a number" if text else f"{what} is missing")
    return value


def flag(value: object, what: str) -> bool:
    """Return a yes-or-no value however it is spelled; an absent one is no."""
    word = str(value).strip().lower()
    if word in ("1", "1.0", "true", "yes"):
        return True
    if word in ("0", "0.0", "false", "no", "", "none", "unspecified"):
        return False
    raise InputError(f"{what} is {value!r}, not 0 or 1")


@contextmanager
def at(place: object) -> Iterator[None]:
    """Put the place, such as a file and a line, before the message of an `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
