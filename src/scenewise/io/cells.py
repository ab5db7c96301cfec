"""Users' text as a CSV cell."""

import re

_FORMULA = r"'*[\s=+\-@\ufeff]"


def text_cell(text: str, guard: str = "'") -> bytes:
    """Quote the text if need be. A spreadsheet runs a cell that starts like a formula, so that gets a `guard` first."""
    if re.match(_FORMULA, text):
        text = guard + text
    if re.search(r'[,;"\x00-\x1f]', text):
        text = '"' + text.replace('"', '""') + '"'
    return text.encode(errors="backslashreplace")


def cell_text(cell: str) -> str:
    """Return the text in a cell that was read, without the guard that `text_cell` gave it."""
    return cell[1:] if re.match("'" + _FORMULA, cell) else cell


def file_cell(name: str) -> bytes:
    """Return `text_cell` with a guard that leaves the name a path to the same file."""
    return text_cell(name, "./")
