"""What a gist is: one short vector for a whole image."""

from typing import Protocol

from scenewise.arrays import Floats
from scenewise.features.frame import Frame


class Gist(Protocol):
    """A frozen dataclass, so that the model file can hold it."""

    def describe(self, frame: Frame) -> Floats:
        """Return the image's gist, shape (dimensions,)."""
