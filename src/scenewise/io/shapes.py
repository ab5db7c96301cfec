"""What a labelling tool draws on an image, as boxes with the names of their classes."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from scenewise.dataset import Labels
from scenewise.io.records import Record

NO_AREA = "images with points or lines, which enclose nothing and are left out"


class Shape(NamedTuple):
    """One object's class name and box, with the flags of `Labels`."""

    label: str
    edges: Sequence[float]
    difficult: bool = False
    crowd: bool = False


def enclosing(values: Sequence[float]) -> list[float]:
    """Return the edges of the box around the points x, y, x, y, ..."""
    return [min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])]


def record_of(
    source: Path,
    name: str,
    size: tuple[int, int],
    shapes: Sequence[Shape],
    marks: Sequence[str] = (),
    remarks: Iterable[str] = (),
    alias: str = "",
) -> Record:
    """Return an image's record. `marks` are words for the whole image: `partial`, or a class that is in it."""
    names, edges, difficult, crowd = zip(*shapes, strict=True) if shapes else ((), (), (), ())
    return Record(
        source,
        name,
        Labels(edges, [0] * len(shapes), crowd, difficult),
        size,
        alias,
        remarks=tuple(dict.fromkeys(remarks)),
        class_names=names,
        partial=any(mark.lower() == "partial" for mark in marks),
        tags=tuple(mark for mark in marks if mark.lower() != "partial" and mark not in names),
    )
