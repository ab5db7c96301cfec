"""One vector for each image, written as it arrives: a CSV with no header, or a NumPy array."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import repeat
from typing import BinaryIO, TypeAlias

import numpy as np

from scenewise.arrays import Floats
from scenewise.io.cells import file_cell, text_cell
from scenewise.io.output import whole_file

Row: TypeAlias = tuple[str, Floats | None]
"""An image's name and its vector, or None if it could not be read."""


def is_array_name(path: str | os.PathLike[str]) -> bool:
    """Return whether `write_vectors` writes an array there, and not a CSV."""
    return os.fspath(path).lower().endswith(".npy")


def write_vectors(path: str | os.PathLike[str], rows: Iterable[Row], count: int) -> None:
    """Write `count` rows, of which at least one has a vector.

    A CSV leaves out those that have none. An array has no names, so there they are NaN and the rest keep their places.
    """
    with whole_file(path) as file:
        if is_array_name(path):
            _write_array(file, (vector for _, vector in rows), count)
        else:
            file.writelines(_line(name, vector) for name, vector in rows if vector is not None)


@contextmanager
def table(path: str | os.PathLike[str], columns: Sequence[str]) -> Iterator[Callable[[str, Floats], object]]:
    """Yield a function that adds a row to a CSV with a header: `file`, and then the names of the values."""
    with whole_file(path) as file:
        file.write(b",".join(map(text_cell, ["file", *columns])) + b"\n")
        yield lambda name, vector: file.write(_line(name, vector.round(6)))


def _write_array(file: BinaryIO, vectors: Iterable[Floats | None], count: int) -> None:
    blank = b""
    for earlier, vector in enumerate(vectors):
        if vector is not None and not blank:
            shape = (count, len(vector))
            np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
            blank = np.full(len(vector), np.nan, "<f4").tobytes()
            file.writelines(repeat(blank, earlier))
        file.write(blank if vector is None else vector.astype("<f4").tobytes())


def _line(name: str, vector: Floats) -> bytes:
    """Adding zero takes the sign from -0.0."""
    return file_cell(name) + (b",%.9g" * len(vector)) % tuple((vector + 0.0).tolist()) + b"\n"
