"""Running the refiner on a window's boxes. Units are patches."""

import numpy as np

from scenewise.arrays import Floats, Ints, Pixels
from scenewise.detect.deep.geometry import Tokens, crops, mirrored, spans
from scenewise.detect.deep.proposals import tidy
from scenewise.detections import Detections
from scenewise.features.runtime import Network
from scenewise.logistic import expit

BLEND = (0.05, 0.45, 0.5)  # of the head's box and the refiner's two looks
DOUBT_WEIGHT = 3.0
OPINION_WEIGHT = 0.33  # of each look's class probability, as an exponent


def refine(refiner: Network, found: Detections, pixels: Pixels, tokens: Tokens, promising: float) -> Detections:
    """Look at each box, and again at those whose score times the first opinion is at least `promising`.

    The second look is mirrored, and from where the first put the box. Without one, the first counts twice.
    """
    if not len(found):
        return found
    corner = np.array(tokens.shape[1::-1])

    def look(xyxy: Floats, class_ids: Ints) -> tuple[Floats, Floats, Floats]:
        shifts, doubts, logits = refiner(*crops([(pixels, tokens)] * len(xyxy), xyxy))
        opinions = expit(logits[np.arange(len(xyxy)), class_ids])
        return xyxy + shifts * spans(xyxy), opinions, np.exp(doubts.clip(max=0)).sum(axis=1)

    moved, first_opinions, doubts = look(found.xyxy, found.class_ids)
    first = tidy(moved, corner)
    second, opinions = first.copy(), first_opinions.copy()
    if (again := found.scores * first_opinions >= promising).any():
        moved, opinions[again], doubts[again] = look(mirrored(first[again]), found.class_ids[again])
        second[again] = tidy(mirrored(moved), corner)
    scores = found.scores * (first_opinions * opinions) ** OPINION_WEIGHT * np.exp(-DOUBT_WEIGHT * doubts)
    return Detections(np.tensordot(BLEND, [found.xyxy, first, second], 1), scores, found.class_ids, found.classes)
