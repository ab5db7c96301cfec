"""Searching an image window by window, and joining what the windows show."""

from collections.abc import Callable

import numpy as np
from PIL import Image

from scenewise.arrays import Bools, Floats, Pixels
from scenewise.boxes import clip, sizes
from scenewise.detect.suppression import soften
from scenewise.detections import Detections
from scenewise.features.frame import Frame
from scenewise.features.windows import LEAST_SIDE, Sampling, Window

FINAL_OVERLAP = 0.88
TOUCHING = 0.5  # patches from the side of a window


def search(
    frame: Frame, sampling: Sampling, look: Callable[[Pixels], tuple[Detections, Floats]]
) -> tuple[Detections, Floats]:
    """Return the image's boxes and its gist. `look` gives both for a window's pixels, with the boxes in patches."""
    image = Image.fromarray(frame.pixels)
    levels = sampling.levels(*image.size)
    parts, summaries = [], []
    for level in levels:
        for window in level:
            found, summary = look(window.cut(image))
            if level is not levels[-1]:
                found = found[sizes(found.xyxy).max(axis=1) >= LEAST_SIDE]
            if level is not levels[0]:
                found = found[~_cut_off(found.xyxy, window, frame)]
            parts.append((window.to_image(found.xyxy), found.scores, found.class_ids))
            summaries.append(summary)
    xyxy, scores, class_ids = (np.concatenate(column) for column in zip(*parts, strict=True))
    found = Detections(clip(xyxy, *image.size), scores, class_ids, found.classes)
    return soften(found[sizes(found.xyxy).min(axis=1) > 0], FINAL_OVERLAP), summaries[0]


def _cut_off(xyxy: Floats, window: Window, frame: Frame) -> Bools:
    """Return which boxes touch a side of the window that is not the image's. Another window sees those whole."""
    image = window.to_grid(np.array([0.0, 0.0, frame.width, frame.height]))
    outwards = np.array([-1, -1, 1, 1])
    sides = np.array([0, 0, window.columns, window.rows])
    inner = (image - sides) * outwards > TOUCHING
    touching: Bools = (((sides - xyxy) * outwards < TOUCHING) & inner).any(axis=1)
    return touching
