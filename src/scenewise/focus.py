"""Where in one image a detector needs to look."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Bools, Floats, Ints
from scenewise.boxes import areas, centres
from scenewise.errors import InputError


@dataclass(frozen=True, eq=False)
class Focus:
    """For each class and size, the first and last row where a box's centre may lie: `rows` (classes, sizes, 2).

    A box's side is the root of its area, and the rising `borders` (sizes - 1,) part the sides into sizes. All are in
    pixels. Where the first row is beyond the last, that class is not to be searched at that size.
    """

    borders: Floats
    rows: Floats

    def __post_init__(self) -> None:
        if self.rows.shape[1:] != (len(self.borders) + 1, 2) or np.isnan(self.rows).any():
            raise InputError(f"a focus needs two rows for each class at each of its {len(self.borders) + 1} sizes")
        if not (np.diff(self.borders) > 0).all():
            raise InputError("the borders between a focus's sizes must rise")

    @property
    def wanted(self) -> Bools:
        """Whether each class is to be searched at all."""
        return np.asarray((self.rows[..., 0] <= self.rows[..., 1]).any(axis=1))

    def rows_for(self, class_ids: Ints, sides: Floats) -> Floats:
        """Return the first and last row for boxes of these classes and sides, shape (n, 2)."""
        return self.rows[class_ids, self.borders.searchsorted(sides)]

    def holds(self, xyxy: Floats, class_ids: Ints) -> Bools:
        """Return which boxes are in the focus."""
        (first, last), row = self.rows_for(class_ids, np.sqrt(areas(xyxy))).T, centres(xyxy)[:, 1]
        return np.asarray((first <= row) & (row <= last))
