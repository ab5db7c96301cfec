"""Users' text as a CSV cell."""

import re


def text_cell(text: str, guard: str = "'") -> bytes:
    """Quote the text if need be. A spreadsheet runs a cell that starts like a formula, so that gets a `guard` first."""
    if re.match(r"[\s=+\-@\ufeff]", text):
        text = guard + text
    if re.search(r'[,;"\x00-\x1f]', text):
        text = '"' + text.replace('"', '""') + '"'
    return text.encode(errors="backslashreplace")


def file_cell(name: str) -> bytes:
    """Return `text_cell` with a guard that leaves the name a path to the same file."""
    return text_cell(name, "./")
