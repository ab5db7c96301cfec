"""Where is the object? One class's candidates in one image compete to say so, and their shares sum to 1."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Bools, Floats, Ints
from scenewise.boxes import iou
from scenewise.fuse.evidence import HeldOut
from scenewise.metrics.matching import AT_50, match


@dataclass(frozen=True, eq=False)
class Contests:
    """The candidates of every class and image where some are `right` and some are not.

    `rows` are their positions among all the images' candidates, and `ids` number their contests from 0.
    """

    rows: Ints
    ids: Ints
    right: Bools

    def log_likelihood(self, logits: Floats) -> tuple[float, Floats]:
        """Return the sum of log P(the location is a right one), and its gradient by the `logits` of the `rows`."""
        totals, right_logits = _log_totals(logits, self.ids), np.where(self.right, logits, -np.inf)
        right_totals = _log_totals(right_logits, self.ids)
        gradient = np.exp(right_logits - right_totals[self.ids]) - np.exp(logits - totals[self.ids])
        return float((right_totals - totals).sum()), gradient

    def wins(self, logits: Floats) -> float:
        """Return in how many contests the best candidate is right. A tie counts for the share of it that is."""
        best = logits == maxima(logits, self.ids)[self.ids]
        return float((np.bincount(self.ids, best & self.right) / np.bincount(self.ids, best)).sum())


def find_contests(images: Sequence[HeldOut]) -> Contests:
    """Call a candidate right if its IoU with any true box of its class is over 0.5 (the paper's section 5.1).

    A second box on one object is right too: the matcher picks between them by the detector's score, which would
    flatter that score. Candidates on crowds and difficult objects take no part.
    """

    def on_object(image: HeldOut) -> Bools:
        found, truth = image.candidates, image.labels[~image.labels.ignored]
        same_class = found.class_ids[:, None] == truth.class_ids
        return np.asarray((same_class & (iou(found.xyxy, truth.xyxy) > 0.5)).any(axis=1))

    matches = match([image.labels for image in images], [image.candidates for image in images])
    right = np.concatenate([on_object(image) for image in images])
    wrong = ~right & ~matches.ignored[:, AT_50]
    keys = matches.image_ids * matches.class_count + np.concatenate([image.candidates.class_ids for image in images])
    rows = np.flatnonzero((right | wrong) & np.isin(keys, np.intersect1d(keys[right], keys[wrong])))
    return Contests(rows, np.unique(keys[rows], return_inverse=True)[1], right[rows])


def maxima(values: Floats, ids: Ints) -> Floats:
    """Return the largest of the values with each id, from 0 to the largest."""
    largest = np.full(ids.max(initial=-1) + 1, -np.inf)
    np.maximum.at(largest, ids, values)
    return largest


def log_scores(scores: Floats) -> Floats:
    """Return log P(X = i | L), up to each contest's normaliser, kept finite."""
    return np.log(np.maximum(scores, 1e-9))


def _log_totals(logits: Floats, ids: Ints) -> Floats:
    largest = maxima(logits, ids)
    return np.asarray(largest + np.log(np.bincount(ids, np.exp(logits - largest[ids]))))
