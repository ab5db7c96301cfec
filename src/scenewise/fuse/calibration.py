"""From a ranking to probabilities, and the threshold for each class."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Bools, Floats, Ints
from scenewise.detections import Detections
from scenewise.fuse.evidence import Table
from scenewise.learn.linear import fit_logistic, log_odds
from scenewise.logistic import expit, log_expit
from scenewise.metrics.curves import precision_recall

_LEAST_SLOPE = 0.05
_CLASS_PRECISION = 4.0
_FEWEST_BOXES = 10
_UNTESTED_THRESHOLD = 0.1


@dataclass(frozen=True, eq=False)
class Calibration:
    """Beta calibration (Kull, Silva Filho and Flach 2017), with an offset and a threshold for each class.

    Both `slopes` are positive, so the order within a class, and with it AP, does not change.
    """

    slopes: Floats
    offsets: Floats
    thresholds: Floats

    def probabilities(self, scores: Floats, class_ids: Ints) -> Floats:
        """Return the probability that each box matches a true one at IoU 0.5."""
        return np.asarray(expit(_tails(scores) @ self.slopes + self.offsets[class_ids]))

    def applied(self, found: Detections) -> Detections:
        """Return the same boxes, with their `probabilities` as scores."""
        return found.with_scores(self.probabilities(found.scores, found.class_ids))


def unchanged(classes: int) -> Calibration:
    """Return the calibration for when nothing could be held out."""
    return Calibration(np.ones(2), np.zeros(classes), np.full(classes, _UNTESTED_THRESHOLD))


def calibrate(table: Table, by_class: bool = True) -> Calibration:
    """Fit to held-out candidates. A class with too few true boxes to choose its own threshold gets the common one.

    Without an offset `by_class`, the order of the scores holds across classes too.
    """
    classes, tails = len(table.box_counts), _tails(table.scores)
    if not table.hit.any():
        return unchanged(classes)
    fitted = fit_logistic(
        np.column_stack([tails, np.ones(len(tails))]), table.hit, np.array([1, 1, 0.0]), np.full(3, 0.3)
    )
    slopes = np.maximum(fitted[:2], _LEAST_SLOPE)
    logits = tails @ slopes

    def offset(rows: Bools | slice, prior: float, precision: float) -> float:
        ones = np.ones((len(logits[rows]), 1))
        return float(fit_logistic(ones, table.hit[rows], np.array([prior]), np.array([precision]), logits[rows])[0])

    common_offset = offset(slice(None), 0, 0.3)
    members = [table.class_ids == class_id for class_id in range(classes)]
    offsets = np.array(
        [offset(rows, common_offset, _CLASS_PRECISION) if by_class else common_offset for rows in members]
    )
    p = expit(logits + offsets[table.class_ids])
    common = best_threshold(p, table.hit, int(table.box_counts.sum()))
    thresholds = [
        best_threshold(p[rows], table.hit[rows], boxes) if boxes >= _FEWEST_BOXES and table.hit[rows].any() else common
        for rows, boxes in zip(members, table.box_counts, strict=True)
    ]
    return Calibration(slopes, offsets, np.array(thresholds))


def best_threshold(scores: Floats, hit: Bools, boxes: int) -> float:
    """Return the threshold with the best F1, midway between the last score kept and the first dropped."""
    curve = precision_recall(scores, hit, boxes)
    ranked = np.append(curve.thresholds, 0)
    last = np.where(ranked[:-1] > ranked[1:], curve.f1, -1).argmax()
    return float(ranked[last] + ranked[last + 1]) / 2


def _tails(scores: Floats) -> Floats:
    logits = log_odds(scores)
    return np.column_stack([log_expit(logits), -log_expit(-logits)])
