"""What the values in a row of text mean: as the user says, or as far as the values themselves show."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats
from scenewise.errors import InputError

CORNERS, CORNER_AND_SIZE, CENTRE_AND_SIZE = SHAPES = ("x1 y1 x2 y2", "x y w h", "cx cy w h")
POLYGONS = "class polygon score"
_OTHER_NAMES = {"xmin": "x1", "ymin": "y1", "xmax": "x2", "ymax": "y2", "conf": "score", "confidence": "score"}
_UNITS = {"pixels": False, "fractions": True}
_SLACK = 0.01  # of the image's size, by which a clipped box can still stick out once it is rounded


@dataclass(frozen=True)
class Columns:
    """Each value's position in a row, the `shape` that four of them give, and whether those are `fractions`.

    With `polygons`, those are the positions in a row that is too short for one.
    """

    places: Mapping[str, int]
    shape: str
    fractions: bool | None = None
    polygons: bool = False


def parse_columns(text: str) -> Columns:
    """Read `--columns`, such as "class score x1 y1 x2 y2 pixels". `_` stands for a value that is not used."""
    words = [_OTHER_NAMES.get(word, word) for word in re.findall(r"[^\s,;]+", text.lower())]
    fractions = _UNITS[words.pop()] if words and words[-1] in _UNITS else None
    if words == POLYGONS.split():
        places = {word: place for place, word in enumerate(["class", *CENTRE_AND_SIZE.split(), "score"])}
        return Columns(places, CENTRE_AND_SIZE, fractions, polygons=True)
    named = sorted(word for word in words if word not in ("_", "file"))
    for shape in SHAPES:
        if named == sorted(["class", "score", *shape.split()]) and words.count("file") < 2:
            return Columns({word: place for place, word in enumerate(words) if word != "_"}, shape, fractions)
    raise InputError(
        f"--columns takes class, score and one of {', '.join(map(repr, SHAPES))} in the rows' order, with _ for "
        f"other values, file for a table's image names, and if need be pixels or fractions last; or {POLYGONS!r}; "
        f"not {text!r}"
    )


def edges_of(values: Floats, shape: str) -> Floats:
    """Return four values for each box as edges, which can be inside out."""
    first, second = values[:, :2], values[:, 2:]
    if shape == CENTRE_AND_SIZE:
        return np.hstack([first - second / 2, first + second / 2])
    return values if shape == CORNERS else np.hstack([first, first + second])


def misfits(xyxy: Floats, sizes: Floats | float, slack: float = _SLACK) -> float:
    """Return how many boxes stick out of images of these sizes, 0 being unknown, or infinity if one is inside out."""
    if (xyxy[:, 2:] < xyxy[:, :2]).any():
        return np.inf
    known = np.greater(sizes, 0)
    outside = (xyxy[:, :2] < -slack * np.where(known, sizes, 1000)) | (known & (xyxy[:, 2:] > (1 + slack) * sizes))
    return float(outside.any(axis=1).sum())


def clear_best(counts: Mapping[str, float], margin: int) -> str | None:
    """Return the reading under which far fewer boxes are misfits than under any other, if there is one."""
    best, *others = sorted(counts, key=counts.__getitem__)
    return best if counts[best] < np.inf and all(counts[o] >= 3 * counts[best] + margin for o in others) else None


def unclear(what: str, readings: Sequence[str]) -> InputError:
    """Return the error that offers these values of `--columns`."""
    return InputError(f"{what}; settle it with {' or '.join(f'--columns {one!r}' for one in readings)}")
