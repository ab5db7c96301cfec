"""Running the trained deep detector. Nothing here needs PyTorch."""

import math
from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats, Pixels
from scenewise.detect.deep.geometry import SUBCELLS, Tokens
from scenewise.detect.deep.namer import Namer
from scenewise.detect.deep.proposals import proposals
from scenewise.detect.deep.refining import refine
from scenewise.detect.tiling import search
from scenewise.detections import Detections
from scenewise.features.backbone import Backbone
from scenewise.features.frame import Frame
from scenewise.features.runtime import Network
from scenewise.focus import Focus

WEAKEST = math.log(0.05 / 0.95)  # a logit


@dataclass(frozen=True, eq=False)
class DeepDetector:
    """The frozen `backbone`, the `reducer` of its tokens, the dense `head` and the box `refiner`.

    The best `usual_proposals` are refined, and all that score over `strong`. Those that the first look leaves at
    `promising` or more get a second. With a `namer`, the head and the refiner know only one class: any object.
    """

    classes: tuple[str, ...]
    backbone: Backbone
    reducer: Network
    head: Network
    refiner: Network
    usual_proposals: int = 100
    strong: float = 0.25
    promising: float = 0.0
    namer: Namer | None = None

    def __post_init__(self) -> None:
        if self.namer and self.namer.discriminant.weights.shape[1:] != (len(self.classes),):
            raise ValueError("the namer is for other classes")

    def detect(self, frame: Frame, focus: Focus | None = None) -> Detections:
        """One pass serves every class, row and size, so only a focus that rules out everything makes a difference."""
        if focus and not focus.wanted.any():
            return Detections([], [], [], self.classes)

        def look(pixels: Pixels) -> tuple[Detections, Floats]:
            wide_tokens, summary = self.backbone.encode(pixels)
            return self.in_window(self.reducer(wide_tokens)[0], pixels), summary

        found, summary = search(frame, self.backbone.sampling, look)
        self.backbone.share(frame.shared, summary)
        return found

    def in_window(self, tokens: Tokens, pixels: Pixels) -> Detections:
        """Return the boxes in one window, in patches."""
        logits, distances = self.head(tokens[None])
        corner = np.array(tokens.shape[1::-1])
        found = proposals(logits, distances, corner[0] * SUBCELLS, corner, self.classes, WEAKEST)
        found = found[: max(self.usual_proposals, int((found.scores > self.strong).sum()))]
        found = refine(self.refiner, found, pixels, tokens, self.promising)
        return self.namer.name(found, tokens, pixels, self.classes) if self.namer else found
