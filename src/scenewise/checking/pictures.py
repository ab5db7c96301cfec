"""What only decoding tells: which images cannot be read, and which are the same picture."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from scenewise.arrays import Floats, Pixels
from scenewise.io.pixels import digest
from scenewise.learn.folds import thumbnail

_SIDE = 24
_SAME = 0.99
_LOCAL_CHANGE = 0.2  # of a thumbnail's standard deviation
_BLOCK = 256


class Look(NamedTuple):
    """What is kept of a decoded image."""

    width: int
    height: int
    thumbnail: Floats
    digest: bytes


def look_at(pixels: Pixels) -> Look:
    # A plain thumbnail's cells end at whole pixels, so those of a resized copy would cover other parts of the picture.
    smooth = np.asarray(Image.fromarray(pixels).resize((_SIDE, _SIDE), Image.Resampling.BILINEAR))
    return Look(pixels.shape[1], pixels.shape[0], thumbnail(smooth), digest(pixels))


def origin(name: str) -> str:
    """Return the name that all the augmented copies of a photograph share. Roboflow adds `.rf.<hash>` to each."""
    return re.sub(r"\.rf\.[0-9a-f]{32}", "", name)


def copies(looks: Sequence[Look], among: Sequence[Look]) -> Iterator[tuple[int, int]]:
    """Yield the position of each image that is also `among` the others, and its closest copy's there.

    A copy may have been saved again, resized or mirrored. That changes all of a thumbnail a little, whereas an object
    that moves before a fixed camera changes one part of it much.
    """
    if not among:
        return
    exact = {look.digest: position for position, look in enumerate(among)}  # flat images correlate with nothing
    others = np.array([look.thumbnail.ravel() for look in among])
    for start in range(0, len(looks), _BLOCK):
        block = np.array([look.thumbnail for look in looks[start : start + _BLOCK]])
        views = np.stack([block, block[:, :, ::-1]], axis=1).reshape(2 * len(block), -1)
        likeness = (views @ others.T).reshape(len(block), -1)
        for row, best in enumerate(likeness.argmax(axis=1).tolist()):
            mirrored, position = divmod(best, len(among))
            change = np.abs(views[2 * row + mirrored] - others[position]).max() * np.sqrt(others.shape[1])
            if (key := looks[start + row].digest) in exact:
                yield start + row, exact[key]
            elif likeness[row, best] > _SAME and change < _LOCAL_CHANGE:
                yield start + row, position
