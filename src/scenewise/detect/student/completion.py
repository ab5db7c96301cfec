"""Filling in the boxes that images lack, with what a detector finds in them.

How high a detector scores depends on how much it learned from, so its boxes are measured against the score that it
usually gives to labelled objects.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from scenewise.boxes import iou
from scenewise.dataset import Labels
from scenewise.detect.deep.cache import Example
from scenewise.detect.deep.detector import DeepDetector
from scenewise.detections import Detections
from scenewise.parallel import in_parallel

_SURE, _POSSIBLE = 0.25, 0.1  # of the usual score
_SAME_OBJECT = 0.4
_SAMPLE = 200


@dataclass(frozen=True, eq=False)
class Completer:
    detector: DeepDetector
    usual_score: float

    def complete(self, example: Example, tags: tuple[int, ...] = ()) -> Example:
        """Return the example with the detector's sure boxes as labels, and its doubtful ones as regions to ignore."""
        if not example.unboxed.any():
            return example
        found, known = _found_in(example, self.detector), example.labels
        found = found[example.unboxed[found.class_ids] & (found.scores > _POSSIBLE * self.usual_score)]
        found = found[iou(found.xyxy, known.xyxy).max(axis=1, initial=0) < _SAME_OBJECT].best_first()
        found = found[np.triu(iou(found.xyxy, found.xyxy), 1).max(axis=0, initial=0) < _SAME_OBJECT]
        sure = found.scores > _SURE * self.usual_score
        for tag in tags:  # the class is there, so its best box needs less proof
            sure[np.flatnonzero(found.class_ids == tag)[:1]] = True
        xyxy, class_ids = np.vstack([known.xyxy, found.xyxy]), np.append(known.class_ids, found.class_ids)
        return replace(example, labels=Labels(xyxy, class_ids, difficult=np.append(known.ignored, ~sure)))


def fit_completer(detector: DeepDetector, examples: Sequence[Example]) -> Completer:
    def scores(example: Example) -> list[float]:
        found, known = _found_in(example, detector), example.labels[~example.labels.ignored]
        hits = (iou(known.xyxy, found.xyxy) > 0.5) & (known.class_ids[:, None] == found.class_ids)
        return list((hits * found.scores).max(axis=1, initial=0))

    labelled = [example for example in examples if not example.labels.ignored.all()]
    best = [score for some in in_parallel(scores, labelled[:: len(labelled) // _SAMPLE + 1]) for score in some if score]
    return Completer(detector, float(np.median(best)) if best else np.inf)


def _found_in(example: Example, detector: DeepDetector) -> Detections:
    return detector.in_window(np.asarray(example.tokens), np.asarray(example.pixels))
