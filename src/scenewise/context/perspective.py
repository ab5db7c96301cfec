"""How large each class is at each position before one fixed camera."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Bools, Floats, Ints
from scenewise.boxes import centres, sizes

_FEWEST_BOXES = 12
_LEAST_SPREAD = 0.05
_BORDER = 0.005
_PENALTY = np.diag([1e-6, 0.02, 0.02])


@dataclass(frozen=True, eq=False)
class Perspective:
    """For each class, `planes` (classes, 3, 2) take 1, x and y to a box's log height and log aspect ratio.

    Boxes scatter around those by `spreads` (classes, 2), which are 0 for a class with too few to tell.
    """

    planes: Floats
    spreads: Floats

    def deviations(self, xyxy: Floats, class_ids: Ints) -> Floats:
        """Return how many spreads each box is off, shape (n, 2); NaN where unknown, or the border cuts the box.

        Edges are shares of the image.
        """
        places, shapes = _described(xyxy)
        spreads = np.where(self.spreads > 0, self.spreads, np.nan)[class_ids]
        off = (shapes - np.einsum("ni,nij->nj", places, self.planes[class_ids])) / spreads
        return np.where(_is_whole(xyxy)[:, None], off, np.nan)


def fit_perspective(xyxy: Floats, class_ids: Ints, classes: int) -> Perspective:
    """Fit by least squares, reweighted so that a few wrong boxes do not count."""
    planes, spreads = np.zeros((classes, 3, 2)), np.zeros((classes, 2))
    for class_id in range(classes):
        places, shapes = _described(xyxy[(class_ids == class_id) & _is_whole(xyxy)])
        for column, values in enumerate(shapes.T if len(places) >= _FEWEST_BOXES else ()):
            weights = np.ones(len(values))
            for _ in range(10):
                plane = np.linalg.solve((places.T * weights) @ places + _PENALTY, places.T @ (weights * values))
                errors = values - places @ plane
                spread = max(1.48 * float(np.median(np.abs(errors))), _LEAST_SPREAD)
                weights = 1 / (1 + (errors / spread) ** 2 / 4)
            planes[class_id, :, column], spreads[class_id, column] = plane, spread
    return Perspective(planes, spreads)


def _described(xyxy: Floats) -> tuple[Floats, Floats]:
    width, height = np.log(sizes(xyxy) + 1e-4).T
    return np.column_stack([np.ones(len(xyxy)), centres(xyxy) - 0.5]), np.column_stack([height, width - height])


def _is_whole(xyxy: Floats) -> Bools:
    return np.asarray(((xyxy > _BORDER) & (xyxy < 1 - _BORDER)).all(axis=1))
