"""Filling in the boxes that partly labelled images lack, with what a first, short training finds in them."""

from dataclasses import replace

import numpy as np

from scenewise.boxes import iou
from scenewise.dataset import Labels
from scenewise.detect.deep.cache import Example
from scenewise.detect.deep.detector import DeepDetector
from scenewise.detect.suppression import merge
from scenewise.detections import Detections

_SURE, _POSSIBLE = 0.2, 0.06
_UNREFINED = 0.5  # about what the refiner leaves of a score
_SAME_OBJECT = 0.4


def completed(example: Example, tags: tuple[int, ...], detector: DeepDetector) -> Example:
    """Return the example with the detector's sure boxes as labels, and its doubtful ones as regions to ignore."""
    if not example.unboxed.any():
        return example
    pixels, known = None if example.pixels is None else np.asarray(example.pixels), example.labels
    found = detector.in_window(np.asarray(example.tokens), pixels)
    if pixels is None:
        found = found.with_scores(found.scores * _UNREFINED)
    found = found[example.unboxed[found.class_ids] & (found.scores > _POSSIBLE)]
    found = found[iou(found.xyxy, known.xyxy).max(axis=1, initial=0) < _SAME_OBJECT]
    found = _one_for_each_object(found)
    sure = found.scores > _SURE
    for tag in tags:  # the class is there, so its best box needs less proof
        sure[np.flatnonzero(found.class_ids == tag)[:1]] = True
    labels = Labels(
        np.vstack([known.xyxy, found.xyxy]),
        np.append(known.class_ids, found.class_ids),
        difficult=np.append(known.ignored, ~sure),
    )
    return replace(example, labels=labels)


def _one_for_each_object(found: Detections) -> Detections:
    found = merge(found, _SAME_OBJECT)
    return found[np.triu(iou(found.xyxy, found.xyxy), 1).max(axis=0, initial=0) <= _SAME_OBJECT]
