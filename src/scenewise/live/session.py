"""A source and its models at work. One thread decodes and another runs the models, always on the newest frame."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from threadpoolctl import threadpool_limits

from scenewise.errors import InputError
from scenewise.live.analysis import Analyst, Models, Reading
from scenewise.live.newest import Newest
from scenewise.live.sources import Shot, Source
from scenewise.places.belief import Belief

HISTORY = 60.0
"""How many seconds of belief about the place are kept."""

_BELIEF_STEP = 0.25
_RATE_FRAMES = 30


@dataclass(frozen=True, eq=False)
class View:
    """All that there is to show. Times are seconds since the start, and `rate` is in frames a second."""

    state: Literal["waiting", "live", "interrupted", "ended", "failed"] = "waiting"
    message: str = ""
    reading: Reading | None = None
    analysed: int = 0
    dropped: int = 0
    rate: float = 0.0
    beliefs: tuple[tuple[float, Belief], ...] = ()

    @property
    def is_over(self) -> bool:
        return self.state in ("ended", "failed")


class Session:
    """Runs inside a `with` block. Any thread may set `context`, and wait on `views`. `tell` hears of interruptions."""

    def __init__(self, models: Models, source: Source, tell: Callable[[str], None] = lambda _: None) -> None:
        self.models, self.source, self.context = models, source, True
        self.views = Newest(View())
        self.error: Exception | None = None
        self._tell = tell
        self._shots: Newest[Shot | None] = Newest(None)
        self._stop, self._warm, self._lock = threading.Event(), threading.Event(), threading.Lock()
        self._interrupted_after = -1  # a number of frames
        self._reader = threading.Thread(target=self._read, name="scenewise-source", daemon=True)
        # Not one of `in_parallel`'s workers, so a network gives it every core.
        self._worker = threading.Thread(target=self._work, name="scenewise-models", daemon=True)

    def __enter__(self) -> Self:
        self._reader.start()
        self._worker.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._shots.close()
        self._worker.join()
        self._reader.join(1)  # nothing can wake it while it waits for a stalled stream

    @property
    def view(self) -> View:
        return self.views.after(-1)[1]

    def _read(self) -> None:
        count = 0
        try:
            for shot in self.source.play(self._stop):
                if isinstance(shot, str):
                    with self._lock:
                        self._interrupted_after = count
                        self._show(state="interrupted", message=shot)
                    self._tell(shot)
                else:
                    self._shots.put(shot)
                    count += 1
                    self._warm.wait()  # the models compile on their first frame, which can outlast a short video
        except Exception as error:
            self.error = error
        finally:
            self._shots.close()

    def _work(self) -> None:
        try:
            with threadpool_limits(1, "blas"):  # whose threads would only spin on the networks' cores
                self._analyse()
        except Exception as error:
            self.error = error
        message = "Stopped." if self._stop.is_set() else "The video has ended."
        if self.error:
            message = str(self.error) if isinstance(self.error, InputError) else "an internal error; see the terminal"
        with self._lock:
            self._show(state="failed" if self.error else "ended", message=message)
        self._stop.set()
        self._warm.set()
        self.views.close()

    def _analyse(self) -> None:
        start, seen, analysed = time.monotonic(), 0, 0
        analyst, run = None, None
        finishes = deque[float](maxlen=_RATE_FRAMES)
        beliefs = deque[tuple[float, Belief]](maxlen=round(HISTORY / _BELIEF_STEP))
        while True:
            count, shot = self._shots.after(seen)
            if shot is None or count == seen or self._stop.is_set():
                return
            pixels = shot.pixels()
            if analyst is None or run != (shot.take, pixels.shape):  # after a break, the past says nothing
                analyst, run = Analyst(self.models), (shot.take, pixels.shape)
                finishes.clear()
            reading = analyst.read(pixels, self.context)
            seen, analysed, now = count, analysed + 1, time.monotonic() - start
            finishes.append(now)
            if reading.belief and (not beliefs or now - beliefs[-1][0] >= _BELIEF_STEP):
                beliefs.append((now, reading.belief))
            with self._lock:
                self._show(
                    reading=reading,
                    analysed=analysed,
                    dropped=seen - analysed,
                    rate=(len(finishes) - 1) / max(now - finishes[0], 1e-9),
                    beliefs=tuple(beliefs),
                    **({"state": "live", "message": ""} if seen > self._interrupted_after else {}),
                )
            self._warm.set()

    def _show(self, **changes: Any) -> None:
        if not self.view.is_over:
            self.views.put(replace(self.view, **changes))
