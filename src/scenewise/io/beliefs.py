"""The `places` CSV: a header, and a row for each image or frame."""

import os
from collections.abc import Iterable, Mapping, Sequence

from scenewise.io.cells import file_cell, text_cell
from scenewise.io.clips import Item
from scenewise.io.output import whole_file


def write_beliefs(
    path: str | os.PathLike[str],
    items: Sequence[Item],
    columns: Mapping[str, Iterable[str | float]],
    failures: Mapping[str, str] | None = None,
) -> None:
    """Write each item's `file`, its value in each column, and its `frame` and `seconds` if any item is a video's.

    The `failures`, a message by name, come last, with a column that is there only for them.
    """
    timed = any(item.seconds is not None for item in items)
    names = ["file", *columns, *(["frame", "seconds"] if timed else [])]
    with whole_file(path) as file:
        file.write(",".join([*names, *(["failure"] if failures else [])]).encode() + b"\n")
        for item, *values in zip(items, *columns.values(), strict=True):
            cells = [text_cell(value) if isinstance(value, str) else f"{value:z.6f}".encode() for value in values]
            if timed:
                cells += [b"", b""] if item.seconds is None else [b"%d" % item.frame, f"{item.seconds:z.3f}".encode()]
            file.write(b",".join([file_cell(item.name), *cells]) + (b",\n" if failures else b"\n"))
        for name, message in (failures or {}).items():
            file.write(file_cell(name) + b"," * len(names) + text_cell(message) + b"\n")
