"""Videos' frames on demand, for a caller that learns only as it goes which ones it needs."""

import json
import sys
import zlib
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path

import numpy as np

from scenewise.arrays import Ints
from scenewise.errors import InputError
from scenewise.io.video import Bookmark, VideoFrame, read_marked

_FAR = 250  # frames; fewer are decoded sooner than the file is read again


class Reel:
    """Keeps its place in one video, so that rising numbers take one pass.

    A run keeps each frame's `place` with its result. The run that goes on tells what it has `passed`, and starts there.
    """

    def __init__(self) -> None:
        self._video: Path | None = None
        self._frames: Generator[tuple[VideoFrame, Bookmark | None], None, None] | None = None
        self._wanted = [0]
        self._fault = ""
        self._last: tuple[VideoFrame, Bookmark] | None = None
        self._passed: tuple[Path, Ints] | None = None

    def frame(self, video: Path, number: int) -> VideoFrame:
        """Return a frame. All those that are lost to one fault raise the same message."""
        if self._frames is None or video != self._video or number <= self._wanted[0]:
            self._open(video, None)
        self._catch_up(video, number)
        return self._next(number)

    def place(self) -> Ints:
        """Return as bytes the latest bookmark, with a digest of its frame. Without one they are none."""
        text = json.dumps([_digest(self._last[0]), *self._last[1]]) if self._last else ""
        return np.frombuffer(text.encode(), np.uint8)

    def passed(self, video: Path, place: Ints) -> None:
        if len(place):
            self._passed = video, place

    def close(self) -> None:
        if self._frames:
            self._frames.close()
        self._frames = None

    def _open(self, video: Path, start: Bookmark | None) -> None:
        self.close()
        self._video, self._wanted, self._fault, self._last = video, [0], "", None
        self._frames = read_marked(video, self._wanted, sys.maxsize, start)

    def _catch_up(self, video: Path, number: int) -> None:
        """Jump to the place that was passed, but only if the very same frame comes out there."""
        passed, self._passed = self._passed, None
        if not passed or passed[0] != video:
            return
        digest, *fields = json.loads(passed[1].tobytes())
        if self._wanted[0] + _FAR < (mark := Bookmark(*fields)).number < number:
            self._open(video, mark)
            with suppress(InputError):
                if _digest(self._next(mark.number)) == digest:
                    return
            self._open(video, None)

    def _next(self, number: int) -> VideoFrame:
        self._wanted[0] = number
        try:
            if number and self._frames and (found := next(self._frames, None)):
                frame, mark = found
                self._last = (frame, mark) if mark else self._last
                return frame
        except InputError as error:
            self._fault = str(error)
        except BaseException:
            self.close()  # the next frame gets a fresh start
            raise
        raise InputError(self._fault or f"{self._video} has no frame {number}")


def _digest(frame: VideoFrame) -> list[float]:
    return [frame.seconds, zlib.crc32(frame.pixels.data)]
