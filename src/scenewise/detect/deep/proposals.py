"""From a dense head's cells to boxes. Lengths are in units of two cells, which for the deep detector is a patch."""

import numpy as np

from scenewise.arrays import Floats
from scenewise.detect.deep.geometry import SUBCELLS
from scenewise.detect.suppression import merge
from scenewise.detections import Detections
from scenewise.logistic import expit

PROPOSAL_OVERLAP = 0.6
THINNEST = 0.05


def proposals(
    logits: Floats, distances: Floats, columns: int, corner: Floats, classes: tuple[str, ...], weakest: float
) -> Detections:
    """Return the boxes that the cells with logits over `weakest` vote for, best first.

    Cells run row by row, in a window that ends at `corner`.
    """
    cells, class_ids = np.divmod(np.flatnonzero(logits > weakest), logits.shape[1])
    points, reach = (np.column_stack(np.divmod(cells, columns)[::-1]) + 0.5) / SUBCELLS, distances[cells]
    xyxy = tidy(np.hstack([points - reach[:, :2], points + reach[:, 2:]]), corner)
    return merge(Detections(xyxy, expit(logits[cells, class_ids]), class_ids, classes), PROPOSAL_OVERLAP)


def tidy(xyxy: Floats, corner: Floats) -> Floats:
    """Return boxes that lie in the window and have an area."""
    near = xyxy[:, :2].clip(0, corner - THINNEST)
    return np.hstack([near, xyxy[:, 2:].clip(near + THINNEST, corner)])
