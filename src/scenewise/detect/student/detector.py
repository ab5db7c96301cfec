"""Running the student. Nothing here needs PyTorch."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from scenewise.arrays import Floats, Pixels
from scenewise.detect.deep.proposals import proposals
from scenewise.detect.deep.refining import refine
from scenewise.detect.tiling import search
from scenewise.detections import Detections
from scenewise.features.frame import Frame
from scenewise.features.runtime import Network
from scenewise.features.windows import Sampling
from scenewise.focus import Focus

SHRUNK_PATCH = 10
"""The network first shrinks a patch to this many pixels, which halves its work. The refiner sees them all."""
UNIT = 16 / SHRUNK_PATCH
"""The network's unit of length, in patches: its stride of 16, which has two cells."""
WEAKEST = math.log(0.1 / 0.9)  # a logit
USUAL_PROPOSALS, STRONG = 2, 0.3  # so many are refined, and all that score this much
MOST_UNREFINED = 100
UNREFINED_WEIGHT = 0.15  # about what the refiner leaves of a weak proposal's score


@dataclass(frozen=True, eq=False)
class Student:
    """One `network` from a window's pixels to its cells' logits and distances, tokens, and its trunk's mean features.

    Those features are its gist. The `refiner` takes one look at each of the better boxes.
    """

    classes: tuple[str, ...]
    network: Network
    refiner: Network
    sampling: Sampling

    def detect(self, frame: Frame, focus: Focus | None = None) -> Detections:
        found, frame.shared[self] = search(frame, self.sampling, self._look)
        return found

    def describe(self, frame: Frame) -> Floats:
        if self not in frame.shared:
            whole = self.sampling.levels(frame.width, frame.height)[0][0]
            frame.shared[self] = self.network(whole.cut(Image.fromarray(frame.pixels))[None], fixed=True)[3][0]
        summary: Floats = frame.shared[self]
        return summary

    def _look(self, pixels: Pixels) -> tuple[Detections, Floats]:
        logits, distances, tokens, summary = self.network(pixels[None], fixed=True)
        grid = np.array(tokens.shape[1::-1])
        found = proposals(logits, distances, -(-grid[0] * SHRUNK_PATCH // 8), grid / UNIT, self.classes, WEAKEST)
        count = max(USUAL_PROPOSALS, int((found.scores > STRONG).sum()))
        found = found[: count + MOST_UNREFINED]
        xyxy, scores = found.xyxy * UNIT, found.scores * UNREFINED_WEIGHT
        best = Detections(xyxy[:count], found.scores[:count], found.class_ids[:count], self.classes)
        best = refine(self.refiner, best, pixels, tokens, math.inf)
        xyxy[:count], scores[:count] = best.xyxy, best.scores
        return Detections(xyxy, scores, found.class_ids, self.classes), summary[0]
