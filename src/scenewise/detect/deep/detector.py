"""Running the trained deep detector. Nothing here needs PyTorch."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from scenewise.arrays import Bools, Floats, Pixels
from scenewise.boxes import clip, sizes
from scenewise.detect.deep.geometry import Tokens, cell_centres, crops, mirrored, spans
from scenewise.detect.suppression import merge, soften
from scenewise.detections import Detections
from scenewise.features.backbone import Backbone
from scenewise.features.frame import Frame
from scenewise.features.runtime import Network
from scenewise.features.windows import LEAST_SIDE, Window
from scenewise.focus import Focus
from scenewise.logistic import expit

WEAKEST = 0.05
STRONG = 0.25  # proposals this good are refined however many there are
USUAL_PROPOSALS = 100
PROPOSAL_OVERLAP = 0.6
FINAL_OVERLAP = 0.88
BLEND = (0.05, 0.45, 0.5)  # of the head's box and the refiner's two looks
DOUBT_WEIGHT = 3.0
OPINION_WEIGHT = 0.33  # of each look's class probability, as an exponent
THINNEST = 0.05
TOUCHING = 0.5  # patches from the side of a window


@dataclass(frozen=True, eq=False)
class DeepDetector:
    """The frozen `backbone`, the `reducer` of its tokens, the dense `head` and the box `refiner`."""

    classes: tuple[str, ...]
    backbone: Backbone
    reducer: Network
    head: Network
    refiner: Network

    def detect(self, frame: Frame, focus: Focus | None = None) -> Detections:
        """One pass serves every class, row and size, so only a focus that rules out everything makes a difference."""
        if focus and not focus.wanted.any():
            return Detections([], [], [], self.classes)
        image = Image.fromarray(frame.pixels)
        levels = self.backbone.sampling.levels(*image.size)
        parts = []
        for level in levels:
            for window in level:
                pixels = window.cut(image)
                wide_tokens, summary = self.backbone.encode(pixels)
                if level is levels[0]:
                    self.backbone.share(frame.shared, summary)
                (tokens,) = self.reducer(wide_tokens)
                found = self._refine(self._propose(tokens), pixels, tokens)
                if level is not levels[-1]:
                    found = found[sizes(found.xyxy).max(axis=1) >= LEAST_SIDE]
                found = found[~_cut_off(found.xyxy, window, frame)]
                parts.append((window.to_image(found.xyxy), found.scores, found.class_ids))
        xyxy, scores, class_ids = (np.concatenate(column) for column in zip(*parts, strict=True))
        found = Detections(clip(xyxy, *image.size), scores, class_ids, self.classes)
        return soften(found[sizes(found.xyxy).min(axis=1) > 0], FINAL_OVERLAP)

    def _propose(self, tokens: Tokens) -> Detections:
        rows, columns, _ = tokens.shape
        logits, distances = self.head(tokens[None])
        scores = expit(logits)
        cells, class_ids = np.nonzero(scores > WEAKEST)
        points, reach = cell_centres(rows, columns)[cells], distances[cells]
        xyxy = _tidy(np.hstack([points - reach[:, :2], points + reach[:, 2:]]), tokens)
        found = merge(Detections(xyxy, scores[cells, class_ids], class_ids, self.classes), PROPOSAL_OVERLAP)
        return found[: max(USUAL_PROPOSALS, int((found.scores > STRONG).sum()))]

    def _refine(self, found: Detections, pixels: Pixels, tokens: Tokens) -> Detections:
        """Look at each box twice, the second time mirrored and from where the first look put it."""
        if not len(found):
            return found
        windows = [(pixels, tokens)] * len(found)
        shifts, _, first_logits = self.refiner(*crops(windows, found.xyxy))
        first = _tidy(found.xyxy + shifts * spans(found.xyxy), tokens)
        turned = mirrored(first)
        shifts, doubts, logits = self.refiner(*crops(windows, turned))
        second = _tidy(mirrored(turned + shifts * spans(turned)), tokens)
        own = np.arange(len(found)), found.class_ids
        agreement = (expit(first_logits[own]) * expit(logits[own])) ** OPINION_WEIGHT
        scores = found.scores * agreement * np.exp(-DOUBT_WEIGHT * np.exp(doubts.clip(max=0)).sum(axis=1))
        return Detections(np.tensordot(BLEND, [found.xyxy, first, second], 1), scores, found.class_ids, self.classes)


def _tidy(xyxy: Floats, tokens: Tokens) -> Floats:
    """Return boxes that lie in the window and have an area."""
    corner = np.array(tokens.shape[1::-1])
    near = xyxy[:, :2].clip(0, corner - THINNEST)
    return np.hstack([near, xyxy[:, 2:].clip(near + THINNEST, corner)])


def _cut_off(xyxy: Floats, window: Window, frame: Frame) -> Bools:
    """Return which boxes touch a side of the window that is not the image's. Another window sees those whole."""
    image = window.to_grid(np.array([0.0, 0.0, frame.width, frame.height]))
    outwards = np.array([-1, -1, 1, 1])
    sides = np.array([0, 0, window.columns, window.rows])
    inner = (image - sides) * outwards > TOUCHING
    touching: Bools = (((sides - xyxy) * outwards < TOUCHING) & inner).any(axis=1)
    return touching
