"""Rows of a class, a polygon, a score and perhaps a track id, as Ultralytics saves masks and oriented boxes."""

import math
from collections.abc import Sequence

from scenewise.errors import InputError
from scenewise.io.box_files.columns import CENTRE_AND_SIZE, POLYGONS, unclear
from scenewise.io.shapes import enclosing
from scenewise.io.text import number

SHORTEST = 8
"""A row with fewer values is a box."""
_ROUNDING = 1e-3  # of the image's size


class Polygons:
    """Reads such rows, and gathers what tells them from a box that is followed by key points or other values."""

    def __init__(self) -> None:
        self.count = 0
        self._lengths: set[int] = set()
        self._are_oriented = True

    def read(self, cells: Sequence[str]) -> list[float]:
        """Return the centre and size of a row's enclosing box, and its score."""
        if len(cells) % 2 and not (cells[-1].isdecimal() and cells[-1].strip("0")):  # track ids count from 1
            raise InputError(
                f"{len(cells)} values, so a polygon with no score, as labels have (save_conf adds it); for any other "
                "row name each value with --columns, with _ for others"
            )
        *points, score = (number(cells[k], f"value {k + 1}") for k in range(1, score_place(len(cells)) + 1))
        self.count += 1
        self._lengths.add(len(points))
        self._are_oriented = self._are_oriented and _is_parallelogram(points)
        x0, y0, x1, y1 = enclosing(points)
        return [(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0, score]

    def check(self, rows: int) -> None:
        """Raise unless they can only be polygons, among so many `rows`. Any other layout has one length."""
        if len(self._lengths) == 1 and self.count == rows and not self._are_oriented:
            between = min(self._lengths)
            what = f"{between} values between the class and the score can be a polygon, or a box and key points"
            raise unclear(what, [POLYGONS, f"class {CENTRE_AND_SIZE} {'_ ' * (between - 4)}score"])


def score_place(count: int) -> int:
    """Return where the score is in a row of so many values, whether they give a box or a polygon."""
    return count - 1 - count % 2


def _is_parallelogram(points: Sequence[float]) -> bool:
    """That is what a rotated rectangle becomes in fractions of an image's sides."""
    if len(points) != 8:
        return False
    return math.hypot(*(sum(points[k::4]) - sum(points[k + 2 :: 4]) for k in (0, 1))) < _ROUNDING
