"""What kind of mistake each false alarm is, and which objects were missed."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Bools, Floats, Ints
from scenewise.boxes import areas, intersections, iou
from scenewise.dataset import Labels
from scenewise.detections import Detections
from scenewise.metrics.matching import AT_50, Matches

ALARMS = ("duplicate", "wrong class", "loose box", "background")
DUPLICATE, WRONG_CLASS, LOOSE, BACKGROUND = range(4)

_ON, _NEAR, _INSIDE = 0.5, 0.1, 0.8
_LEAST_PART = 0.03  # a tinier box inside an object is more often another one, behind it


@dataclass(frozen=True, eq=False)
class Mistakes:
    """Positions among the boxes, and among the labels, of all images together.

    `alarms` are the kept boxes that are wrong, best first, with their `kinds` in `ALARMS`, and their `targets`: the
    label that each was near, or -1. `missed` are the objects that no kept box found, nor came near as a loose box or
    one of the wrong class, so that no mistake counts twice. `faint` is the score of a weaker box that would have
    found each, or NaN.
    """

    alarms: Ints
    kinds: Ints
    targets: Ints
    missed: Ints
    faint: Floats


def find_mistakes(truth: Labels, truth_images: Ints, found: Detections, matches: Matches, kept: Bools) -> Mistakes:
    """Sort the mistakes among the `kept` boxes, given `all_labels` and `all_detections`.

    The first kind that fits counts. A duplicate has IoU 0.5 with an object of its class that another box found. A box
    of the wrong class has that with an object of another class. A loose box has IoU 0.1 with one of its own class, or
    0.03 if it lies inside. The rest are background.
    """
    hit = matches.hit[:, AT_50]
    finder = np.full(len(truth), -1)
    finder[matches.claimed[hit]] = np.flatnonzero(hit)
    taken = np.append(kept, False)[finder]

    alarms = np.flatnonzero(kept & ~hit & ~matches.ignored[:, AT_50])
    kinds, targets = np.full(len(alarms), BACKGROUND), np.full(len(alarms), -1)
    owners = matches.image_ids[alarms]
    for image in np.intersect1d(owners, truth_images):
        rows, near = (np.arange(*np.searchsorted(ids, [image, image + 1])) for ids in (owners, truth_images))
        boxes = found.xyxy[alarms[rows]]
        overlap, same = iou(boxes, truth.xyxy[near]), found.class_ids[alarms[rows], None] == truth.class_ids[near]
        inside = intersections(boxes, truth.xyxy[near]) > _INSIDE * areas(boxes)[:, None]
        tests = {
            LOOSE: same & ((overlap >= _NEAR) | (inside & (overlap >= _LEAST_PART))),
            WRONG_CLASS: ~same & (overlap >= _ON),
            DUPLICATE: same & (overlap >= _ON) & taken[near],
        }
        for kind, fits in tests.items():  # a later kind replaces an earlier one
            any_fit, nearest = fits.any(axis=1), np.where(fits, overlap, -1).argmax(axis=1)
            kinds[rows[any_fit]], targets[rows[any_fit]] = kind, near[nearest[any_fit]]

    missed = np.setdiff1d(np.flatnonzero(~truth.ignored & ~taken), targets)
    order = np.argsort(-found.scores[alarms], kind="stable")
    return Mistakes(
        alarms[order], kinds[order], targets[order], missed, np.append(found.scores, np.nan)[finder[missed]]
    )
