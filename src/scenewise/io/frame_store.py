"""A video's frames in any order, as training needs them."""

import io
import tempfile
import threading
import weakref
from collections.abc import Collection
from contextlib import ExitStack, closing
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

from scenewise.arrays import Pixels
from scenewise.errors import InputError
from scenewise.io.video import read_frames, read_numbered

_QUALITY = 97  # about one grey level from the frame, in a tenth of its size
_STORES: "weakref.WeakSet[FrameStore]" = weakref.WeakSet()


class FrameStore:
    """For as long as it lives, `load_frame` decodes these frames only once, when they are first asked for.

    They wait as JPEGs in a temporary file that has no name, and so cannot outlast the process, however that ends.
    """

    def __init__(self, video: Path, numbers: Collection[int]) -> None:
        self.video, self.numbers = video, frozenset(numbers)
        self._resources = ExitStack()
        self._frames = self._resources.enter_context(closing(read_numbered(video, self.numbers, max(numbers))))
        self._file: IO[bytes] | None = None
        self._places: dict[int, tuple[int, int]] = {}
        self._fault = ""
        self._lock = threading.Lock()
        weakref.finalize(self, self._resources.close)
        _STORES.add(self)

    def load(self, number: int) -> Pixels:
        with self._lock:
            self._file = self._file or self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            try:
                while number not in self._places and (frame := next(self._frames, None)):
                    jpeg = io.BytesIO()
                    Image.fromarray(frame.pixels).save(jpeg, "JPEG", quality=_QUALITY, subsampling=0)
                    self._places[frame.number] = self._file.seek(0, io.SEEK_END), self._file.write(jpeg.getvalue())
            except InputError as error:
                self._fault = str(error)
            if number not in self._places:
                raise InputError(self._fault or f"{self.video}: frame {number} was not reached")
            start, size = self._places[number]
            self._file.seek(start)
            content = self._file.read(size)
        return np.array(Image.open(io.BytesIO(content)))


def load_frame(video: Path, number: int) -> Pixels:
    """Return one frame. Unless a `FrameStore` has it, that takes decoding all the frames before it."""
    for store in list(_STORES):
        if store.video == video and number in store.numbers:
            return store.load(number)
    for frame in read_frames(video, frames=(number, number)):
        return frame.pixels
    raise InputError(f"{video} has no frame {number}")
