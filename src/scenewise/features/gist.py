"""What a gist is: one short vector for a whole image."""

from collections.abc import Hashable
from typing import Protocol, cast, runtime_checkable

from scenewise.arrays import Floats, Ints
from scenewise.features.frame import Frame


class Gist(Protocol):
    """A frozen dataclass, so that the model file can hold it."""

    def describe(self, frame: Frame) -> Floats:
        """Return the image's gist, shape (dimensions,)."""


@runtime_checkable
class GridGist(Gist, Protocol):
    """A gist that also describes each part of the image."""

    def tokens(self, frame: Frame) -> Ints:
        """Return bytes of shape (rows, columns, channels), for a grid that covers the image exactly."""


def gist_of(gist: Gist, frame: Frame) -> Floats:
    """Return `gist.describe`, computed once for all the parts that read it."""
    key = cast(Hashable, gist)  # frozen dataclasses are
    if key not in frame.shared:
        frame.shared[key] = gist.describe(frame)
    values: Floats = frame.shared[key]
    return values
