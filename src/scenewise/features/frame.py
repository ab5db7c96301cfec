"""An image on its way through the pipeline, with the work that its parts share."""

import os
from collections.abc import Hashable
from typing import Any, TypeAlias

from numpy.typing import NDArray
from PIL import Image

from scenewise.arrays import Pixels
from scenewise.detections import Moment
from scenewise.io.images import load_image

ImageSource: TypeAlias = str | os.PathLike[str] | Image.Image | NDArray[Any]
Shared: TypeAlias = dict[Hashable, Any]


class Frame:
    """An image that is decoded when first needed. A detector leaves in `shared` what a gist would compute again.

    If its `size` is given, work that needs only that never opens it. Whoever knows its `moment` sets that.
    """

    def __init__(self, source: ImageSource, shared: Shared | None = None, size: tuple[int, int] | None = None) -> None:
        self.shared: Shared = {} if shared is None else shared
        self._source, self._size = source, size
        self._pixels: Pixels | None = None
        self.moment = Moment()

    @property
    def pixels(self) -> Pixels:
        # Not a cached_property: on Python 3.11 that would let only one thread decode at a time.
        if self._pixels is None:
            self._pixels = load_image(self._source)
        return self._pixels

    @property
    def width(self) -> int:
        return self._size[0] if self._size else int(self.pixels.shape[1])

    @property
    def height(self) -> int:
        return self._size[1] if self._size else int(self.pixels.shape[0])
