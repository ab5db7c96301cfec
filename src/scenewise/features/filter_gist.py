"""The gist from the detectors' own filters, which costs next to nothing once they have run."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats
from scenewise.features import masks
from scenewise.features.filters import responses
from scenewise.features.frame import Frame, Shared
from scenewise.features.pyramid import Pyramid, pyramid_of

_OCTAVES, _BLOCKS, _FEWEST_SAMPLES, _MOST_SAMPLES = (1, 2), 4, 8, 2048


@dataclass(frozen=True)
class FilterGist:
    """log(1 + mean squared response) of 13 filters at 2 scales in 4 x 4 blocks: 416 values, in that nesting.

    The image is grey, from 0 to 255, with the area of 128 x 128 pixels and then half as wide.
    """

    def describe(self, frame: Frame) -> Floats:
        scales = []
        for octave in _OCTAVES:
            energy = _responses(frame, octave) ** 2
            for axis in (1, 2):
                edges = np.arange(_BLOCKS + 1) * energy.shape[axis] // _BLOCKS
                lengths = np.diff(edges).reshape(-1, *[1] * (2 - axis))
                energy = np.add.reduceat(energy, edges[:-1], axis) / lengths
            scales.append(energy)
        return np.log1p(np.stack(scales, axis=1), dtype=np.float32).ravel()


@dataclass(frozen=True)
class MaskGist:
    """The slides' 12 x 30 = 360 values: each filter's variance under each mask, as `moments` has them in a window."""

    def describe(self, frame: Frame) -> Floats:
        energy = _responses(frame, 1)[: masks.FILTERS] ** 2
        values = np.empty((masks.FILTERS, masks.COUNT), np.float32)
        for mask, (outer, hole) in enumerate(masks.masks(*energy.shape[1:])):
            whole, cut = (energy[:, top:bottom, left:right] for top, left, bottom, right in (outer, hole))
            values[:, mask] = (whole.sum(axis=(1, 2)) - cut.sum(axis=(1, 2))) / (whole[0].size - cut[0].size)
        return values.ravel()


def offer(shared: Shared, pyramid: Pyramid, step: float, planes: Floats) -> None:
    """Leave a detector's responses, from the image's top left corner on, where these gists look for them."""
    for octave in _OCTAVES:
        height, width = _size(pyramid, octave)
        if step == pyramid.unit * octave and planes.shape[1] >= height and planes.shape[2] >= width:
            shared[FilterGist, octave] = planes


def _size(pyramid: Pyramid, octave: int) -> tuple[int, int]:
    step = pyramid.unit * octave
    height, width = (min(max(round(n / step), _FEWEST_SAMPLES), _MOST_SAMPLES) for n in (pyramid.height, pyramid.width))
    return height, width


def _responses(frame: Frame, octave: int) -> Floats:
    pyramid = pyramid_of(frame)
    height, width = _size(pyramid, octave)
    planes: Floats | None = frame.shared.get((FilterGist, octave))
    if planes is None:
        planes = responses(pyramid, 0, 0, pyramid.unit * octave, width, height)
    return planes[:, :height, :width]
