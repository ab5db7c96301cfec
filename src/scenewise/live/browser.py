"""The source whose frames a page sends, from its own camera."""

import io
import math
import threading
import time
from collections.abc import Iterator

from PIL import Image

from scenewise.errors import InputError
from scenewise.io.images import load_image
from scenewise.live.newest import Newest
from scenewise.live.sources import Shot

MOST_BYTES = 4 * 2**20
LONGEST_SIDE = 1920

_SILENCE = 2.0  # seconds, after which another page may take over


class Browser:
    """Takes JPEGs from one page at a time, as two cameras in turn would make nonsense of time."""

    def __init__(self) -> None:
        self.name, self.damaged = "the browser's camera", 0
        self._shots: Newest[Shot | None] = Newest(None)
        self._lock = threading.Lock()
        self._sender, self._heard, self._take = "", -math.inf, 0

    def receive(self, jpeg: bytes, sender: str) -> bool:
        """Take a frame, or return False if another page is sending."""
        try:
            image = Image.open(io.BytesIO(jpeg), formats=["JPEG"])
        except (OSError, Image.DecompressionBombError) as error:
            raise InputError("a frame must be a JPEG") from error
        if max(image.size) > LONGEST_SIDE:
            raise InputError(f"a frame's sides are at most {LONGEST_SIDE} pixels, not {image.width} x {image.height}")
        with self._lock:
            is_new = time.monotonic() - self._heard >= _SILENCE
            if not is_new and sender != self._sender:
                return False
            pixels = load_image(image)
            self._sender, self._heard, self._take = sender, time.monotonic(), self._take + is_new
            self._shots.put(Shot(lambda: pixels, self._take))
        return True

    def play(self, stop: threading.Event) -> Iterator[Shot | str]:
        """Yield each frame as it comes, and a message when they stop coming. A page may always start again."""
        seen, is_silent = 0, True
        while not stop.is_set():
            count, shot = self._shots.after(seen, 0.2)
            if shot and count != seen:
                seen, is_silent = count, False
                yield shot
            elif not is_silent and time.monotonic() - self._heard >= _SILENCE:
                is_silent = True
                yield "The camera has stopped."
