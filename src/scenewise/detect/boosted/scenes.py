"""The images in which training looks for negatives: a set's own, or mosaics where it has only tight crops."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image

from scenewise.arrays import Bools, Pixels
from scenewise.boxes import areas
from scenewise.dataset import Labels, Sample
from scenewise.features.pyramid import Pyramid
from scenewise.io.images import load_image

Scene = Callable[[], tuple[Pyramid, float, Labels]]
"""Returns an image, the step of its level 0, and its objects. It is called late, so that no set is ever in memory."""

_IN_A_MOSAIC, _MOSAIC_SIDES = 24, 6  # crops, and its width in the root of a crop's area
_MOST_CROPS, _LONGEST = 6000, 512
_MOST_ZOOM = 0.7  # in octaves: background is also background when it is enlarged


class Scenery:
    """A set's images as scenes. With a `unit` they are crops, and stay in memory at up to twice a window's `side`."""

    def __init__(self, samples: Sequence[Sample], unit: float | None, side: float, rng: np.random.Generator) -> None:
        self._samples, self._unit = samples, unit
        kept = rng.permutation(len(samples))[: _MOST_CROPS if unit else 0].tolist()
        self._crops = {position: _shrunk(samples[position], 2 * side) for position in kept}

    def of(self, positions: Iterable[int], rng: np.random.Generator) -> list[Scene]:
        """Return scenes that show each of these images once, in random order."""
        order = rng.permutation(list(positions)).tolist()
        if not self._unit:
            return [partial(_decoded, self._samples[position]) for position in order]
        crops, each = [self._crops[position] for position in order if position in self._crops], _IN_A_MOSAIC
        return [
            partial(
                _mosaic, crops[i : i + each], rng.random((each, 2)) < 0.5, self._unit / 2 ** rng.uniform(0, _MOST_ZOOM)
            )
            for i in range(0, len(crops), each)
        ]


def _decoded(sample: Sample) -> tuple[Pyramid, float, Labels]:
    pyramid = Pyramid(load_image(str(sample.path)))
    return pyramid, pyramid.unit, sample.labels


def _shrunk(sample: Sample, side: float) -> tuple[Pixels, Labels]:
    """Return a crop whose largest object, or else the crop itself, has at most the area of that side."""
    size = np.array([sample.width, sample.height])
    area = areas(sample.labels.xyxy).max() if len(sample.labels) else size.prod()
    shrunk = np.maximum(np.rint(size * min(1, side / area**0.5, _LONGEST / size.max())), 1)
    image = Image.fromarray(load_image(str(sample.path))).resize(shrunk.astype(int).tolist(), Image.Resampling.BICUBIC)
    return np.asarray(image), replace(sample.labels, xyxy=sample.labels.xyxy * np.tile(shrunk / size, 2))


def _mosaic(crops: Sequence[tuple[Pixels, Labels]], flips: Bools, unit: float) -> tuple[Pyramid, float, Labels]:
    """Lay the crops out in rows, the tallest first."""
    width = _MOSAIC_SIDES * np.mean([pixels[..., 0].size for pixels, _ in crops]) ** 0.5
    pieces, placed, left, top, bottom = [], [], 0, 0, 0
    for (pixels, labels), (mirror, invert) in zip(sorted(crops, key=lambda crop: -len(crop[0])), flips, strict=False):
        if not len(labels):  # background is still background when it is turned over
            pixels = pixels[:: -1 if invert else 1, :: -1 if mirror else 1]
        if left >= width:
            left, top = 0, bottom
        pieces.append((top, left, pixels))
        placed.append((labels.xyxy + np.tile([left, top], 2), labels.class_ids, labels.crowd, labels.difficult))
        left, bottom = left + pixels.shape[1], max(bottom, top + len(pixels))
    canvas = np.zeros((bottom, max(x + pixels.shape[1] for _, x, pixels in pieces), 3), np.uint8)
    for y, x, pixels in pieces:
        canvas[y : y + len(pixels), x : x + pixels.shape[1]] = pixels
    return Pyramid(canvas), unit, Labels(*(np.concatenate(column) for column in zip(*placed, strict=True)))
