"""Videos' frames on demand, for a caller that learns only as it goes which ones it needs."""

import sys
from collections.abc import Generator
from pathlib import Path

from scenewise.errors import InputError
from scenewise.io.video import VideoFrame, read_numbered


class Reel:
    """Keeps its place in one video, so that rising numbers take one pass."""

    def __init__(self) -> None:
        self._video: Path | None = None
        self._frames: Generator[VideoFrame, None, None] | None = None
        self._wanted = [0]
        self._fault = ""

    def frame(self, video: Path, number: int) -> VideoFrame:
        """Return a frame. All those that are lost to one fault raise the same message."""
        if self._frames is None or video != self._video or number <= self._wanted[0]:
            self.close()
            self._video, self._frames, self._fault = video, read_numbered(video, self._wanted, sys.maxsize), ""
        self._wanted[0] = number
        try:
            if number and (frame := next(self._frames, None)):
                return frame
        except InputError as error:
            self._fault = str(error)
        except BaseException:
            self.close()  # the next frame gets a fresh start
            raise
        raise InputError(self._fault or f"{video} has no frame {number}")

    def close(self) -> None:
        if self._frames:
            self._frames.close()
        self._frames = None
