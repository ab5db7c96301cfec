"""Telling many classes apart, at a cost that hardly depends on how many: the head then only finds objects."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats, Pixels
from scenewise.detect.deep.geometry import Tokens
from scenewise.detections import Detections
from scenewise.features.crops import resample
from scenewise.features.windows import PATCH
from scenewise.learn.discriminant import Discriminant
from scenewise.logistic import softmax
from scenewise.parallel import lean_blas

TOKEN_CELLS, PIXEL_CELLS = 1, 6
SAMPLES = 4  # at most, along each side of a cell
NAMES = 3
"""How many classes a box is offered as, at most."""
LEAST_CHANCE = 0.02


@dataclass(frozen=True, eq=False)
class Namer:
    """A linear discriminant on a box's `features`, scaled so that its scores are log probabilities."""

    discriminant: Discriminant

    def name(self, found: Detections, tokens: Tokens, pixels: Pixels, classes: tuple[str, ...]) -> Detections:
        """Return each box once for each of its likeliest classes, with its score times that class's probability."""
        with lean_blas():
            chances = softmax(self.discriminant.scores(features(tokens, pixels, found.xyxy)), axis=1)
        likeliest = np.argpartition(-chances, NAMES - 1, axis=1)[:, :NAMES]
        boxes, ranks = np.nonzero(np.take_along_axis(chances, likeliest, axis=1) > LEAST_CHANCE)
        class_ids = likeliest[boxes, ranks]
        return Detections(found.xyxy[boxes], found.scores[boxes] * chances[boxes, class_ids], class_ids, classes)


def features(tokens: Tokens, pixels: Pixels, xyxy: Floats) -> Floats:
    """Return the mean token and the mean colour in each cell of two grids on each box: tokens say little of colour."""
    kinds = np.empty((len(xyxy), TOKEN_CELLS, TOKEN_CELLS, tokens.shape[2]), np.float32)
    colours = np.empty((len(xyxy), PIXEL_CELLS, PIXEL_CELLS, 3), np.float32)
    for box, kind, colour in zip(xyxy, kinds, colours, strict=True):
        resample(tokens, box, SAMPLES, kind)
        resample(pixels, box * PATCH, SAMPLES, colour)
    return np.hstack([grids.reshape(len(xyxy), np.prod(grids.shape[1:])) for grids in (kinds, colours)])
