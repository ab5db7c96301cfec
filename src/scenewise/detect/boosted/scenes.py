"""The images in which training looks for negatives: a set's own, or mosaics where it has only tight crops."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image

from scenewise.arrays import Bools, Pixels
from scenewise.dataset import Labels, Sample
from scenewise.features.pyramid import Pyramid
from scenewise.io.images import load_image

Scene = Callable[[], tuple[Pyramid, float, Labels]]
"""Returns an image, the step of its level 0, and its objects. It is called late, so that no set is ever in memory."""

_ROWS, _COLUMNS = 6, 4
_MOST_CROPS, _MOST_ELONGATED = 6000, 16
_ZOOMS = (0.3, 1)  # in octaves: background is also background when it is enlarged


class Scenery:
    """A set's images as scenes. Crops are kept in memory, twice as large as a window with this `side`."""

    def __init__(self, samples: Sequence[Sample], crops: bool, side: float, rng: np.random.Generator) -> None:
        self._samples = samples
        self._crops: dict[int, tuple[Pixels, Labels]] = {}
        if crops:
            aspect = np.median([sample.width / sample.height for sample in samples])
            height = max(round(2 * side / aspect**0.5), 1)
            for position in rng.permutation(len(samples))[:_MOST_CROPS].tolist():
                self._crops[position] = _at_height(samples[position], height)

    def of(self, positions: Iterable[int], rng: np.random.Generator) -> list[Scene]:
        """Return scenes that show each of these images once, in random order."""
        order = rng.permutation(list(positions)).tolist()
        if not self._crops:
            return [partial(_decoded, self._samples[position]) for position in order]
        crops, each = [self._crops[position] for position in order if position in self._crops], _ROWS * _COLUMNS
        return [
            partial(_mosaic, crops[i : i + each], rng.random((each, 2)) < 0.5, 2 ** (1 - rng.uniform(*_ZOOMS)))
            for i in range(0, len(crops), each)
        ]


def _decoded(sample: Sample) -> tuple[Pyramid, float, Labels]:
    pyramid = Pyramid(load_image(str(sample.path)))
    return pyramid, pyramid.unit, sample.labels


def _at_height(sample: Sample, height: int) -> tuple[Pixels, Labels]:
    width = int(np.clip(round(sample.width * height / sample.height), 1, _MOST_ELONGATED * height))
    image = Image.fromarray(load_image(str(sample.path))).resize((width, height), Image.Resampling.BICUBIC)
    xyxy = sample.labels.xyxy * ([width / sample.width, height / sample.height] * 2)
    return np.asarray(image), replace(sample.labels, xyxy=xyxy)


def _mosaic(crops: Sequence[tuple[Pixels, Labels]], flips: Bools, unit: float) -> tuple[Pyramid, float, Labels]:
    height, ends = len(crops[0][0]), np.zeros(min(_ROWS, len(crops)), dtype=int)
    pieces, placed = [], []
    for (pixels, labels), (mirror, invert) in zip(crops, flips, strict=False):
        if not len(labels):  # background is still background when it is turned over
            pixels = pixels[:: -1 if invert else 1, :: -1 if mirror else 1]
        row = ends.argmin()
        pieces.append((row * height, ends[row], pixels))
        placed.append((labels.xyxy + np.tile([ends[row], row * height], 2), labels.class_ids, labels.crowd))
        ends[row] += pixels.shape[1]
    canvas = np.zeros((len(ends) * height, ends.max(), 3), np.uint8)
    for top, left, pixels in pieces:
        canvas[top : top + height, left : left + pixels.shape[1]] = pixels
    return Pyramid(canvas), unit, Labels(*(np.concatenate(column) for column in zip(*placed, strict=True)))
