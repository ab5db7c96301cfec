"""One verdict for each image and class: is the class there, and does the best box find an instance of it?

This is how Murphy, Torralba, Eaton and Freeman score, in sections 4 and 5.1 of "Object detection and localization
using local and global features".
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Bools, Floats, Ints
from scenewise.dataset import Labels
from scenewise.detections import Detections
from scenewise.errors import InputError
from scenewise.metrics.curves import PrecisionRecall, Roc, precision_recall, roc
from scenewise.metrics.matching import match


@dataclass(frozen=True, eq=False)
class Verdicts:
    """Arrays of shape (images, classes). Index it with an array of images to resample them.

    A class is `present` if it has a box to find, and `absent` if it has no box at all; with only difficult boxes
    or crowds it is neither. `presence` is the image's score. `box_scores` ranks its best box, and is -inf if there
    is none; `hit` says whether that box is right.
    """

    present: Bools
    absent: Bools
    presence: Floats
    box_scores: Floats
    hit: Bools

    def __getitem__(self, images: Ints) -> "Verdicts":
        return Verdicts(**{name: values[images] for name, values in vars(self).items()})

    def presence_roc(self, class_id: int) -> Roc:
        """Return how well the scores tell the images with a class from those without."""
        known = self.present[:, class_id] | self.absent[:, class_id]
        return roc(self.presence[known, class_id], self.present[known, class_id])

    def localisation(self, class_id: int) -> PrecisionRecall:
        """Return the curve of the best boxes, whose recall is over the images that hold the class."""
        boxed = np.isfinite(self.box_scores[:, class_id])
        total = int(self.present[:, class_id].sum())
        return precision_recall(self.box_scores[boxed, class_id], self.hit[boxed, class_id], total)


def judge(
    truths: Sequence[Labels],
    detections: Sequence[Detections],
    presence: Floats | None = None,
    unboxed: Bools | None = None,
) -> Verdicts:
    """Judge each image's best box of each class, passing over those on difficult objects and crowds.

    An image's score is its best box's, and -inf with no box. `presence` (images, classes) replaces those scores, and
    then ranks the best boxes of different images too, as in the paper. No class is absent where it may be `unboxed`.
    """
    matches = match(truths, detections, "paper", unboxed)
    shape = (len(truths), matches.class_count)
    present, hit = np.zeros(shape, bool), np.zeros(shape, bool)
    absent = np.ones(shape, bool) if unboxed is None else ~unboxed
    present[matches.truth_image_ids, matches.truth_class_ids] = True
    for row, labels in zip(absent, truths, strict=True):
        row[labels.class_ids] = False

    highest, box_scores = np.full((2, *shape), -np.inf)
    for class_id in range(matches.class_count):
        boxes = matches.of_class(class_id)
        np.maximum.at(highest[:, class_id], matches.image_ids[boxes], matches.scores[boxes])
        boxes = boxes[~matches.ignored[boxes, 0]]
        images, first = np.unique(matches.image_ids[boxes], return_index=True)
        box_scores[images, class_id], hit[images, class_id] = matches.scores[boxes[first]], matches.hit[boxes[first], 0]
    if presence is None:
        return Verdicts(present, absent, highest, box_scores, hit)
    presence = as_presence(presence, shape)
    return Verdicts(present, absent, presence, np.where(np.isfinite(box_scores), presence, -np.inf), hit)


def as_presence(presence: Floats, shape: tuple[int, int]) -> Floats:
    """Return the scores as an array, having checked that they are finite and of this `shape`, (images, classes)."""
    try:
        scores = np.asarray(presence, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"presence must be an array of numbers: {error}") from error
    if scores.shape != shape:
        raise InputError(
            f"presence needs a row for each image and a column for each class: {shape}, not {scores.shape}"
        )
    if not np.isfinite(scores).all():
        raise InputError("a presence score is not a finite number")
    return scores
