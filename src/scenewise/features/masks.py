"""The 30 masks under which the slides average their filters' energy. The slides do not list them, so these are ours."""

import numpy as np

from scenewise.arrays import Ints

COUNT = 30
FILTERS = 12
"""The masks go with the first 12 filters, which leaves out the corner."""
_GRIDS = ((1, 1), (2, 1), (1, 2), (1, 3), (2, 2), (4, 4))


def masks(height: int, width: int) -> Ints:
    """Return each mask as a rectangle and a hole in it, mostly empty, shape (30, 2, 4), as top, left, bottom, right.

    They are the whole, its halves, upright thirds, quadrants and sixteenths, the centre and the border.
    """
    none, whole, centre = (0, 0, 0, 0), (0, 0, 1, 1), (0.2, 0.2, 0.8, 0.8)
    parts = [
        ((i / rows, j / columns, (i + 1) / rows, (j + 1) / columns), none)
        for rows, columns in _GRIDS
        for i in range(rows)
        for j in range(columns)
    ]
    return np.asarray(np.rint(np.array([*parts, (centre, none), (whole, centre)]) * ([height, width] * 2)), np.int64)
