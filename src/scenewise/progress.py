"""How long work reports its progress, without knowing who is watching."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias, TypeVar

Item = TypeVar("Item")

Progress: TypeAlias = Callable[[str, int, int], None]
"""Called with a stage's name, the steps done and the steps in all. Calls can come from any thread."""


def silent(stage: str, done: int, total: int) -> None:
    """Report to nobody."""


class Pace:
    """A stage's rate over about the last half minute, and the time that it has left."""

    _SAMPLES = 30

    def __init__(self, now: float, done: int) -> None:
        self._samples = deque([(now, done)], self._SAMPLES)

    def words(self, now: float, done: int, total: int) -> str:
        """Take note of the steps done by `now`, in seconds, and return a text such as "12.5/s, 0:01:20 left"."""
        if now - self._samples[-1][0] >= 1:
            self._samples.append((now, done))
        then, before = self._samples[0]
        if now <= then or done <= before:
            return ""
        rate = (done - before) / (now - then)
        minutes, seconds = divmod(round((total - done) / rate), 60)
        speed = f"{rate:,.1f}/s" if rate >= 1 else f"{1 / rate:,.1f} s each"
        return f"{speed}, {minutes // 60}:{minutes % 60:02}:{seconds:02} left" if done < total else speed


def reported(items: Iterable[Item], total: int, stage: str, progress: Progress) -> Iterator[Item]:
    """Yield the items, reporting each as one step of a stage."""
    for done, item in enumerate(items, 1):
        progress(stage, done, total)
        yield item
