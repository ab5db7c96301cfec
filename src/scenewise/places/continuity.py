"""Telling a walk from a heap of photographs, by their gists alone."""

from collections import deque

import numpy as np

from scenewise.arrays import Floats

_LAG = 4
_LEAST_SHARE, _LEAST_DEVIATIONS = 0.7, 2.5


class Continuity:
    """A sign test: in a walk, a frame is more like the one before it than like one a few steps back.

    Unrelated images win that comparison half of the time, even where they are sorted by label.
    """

    def __init__(self) -> None:
        self._recent: deque[Floats] = deque(maxlen=_LAG)
        self._wins = self._tries = 0

    def see(self, gist: Floats) -> None:
        """Take the next unit-length gist."""
        if len(self._recent) == _LAG and (lead := float(gist @ (self._recent[-1] - self._recent[0]))):
            self._wins, self._tries = self._wins + (lead > 0), self._tries + 1
        self._recent.append(gist)

    def is_walk(self) -> bool:
        surplus = 2 * self._wins - self._tries
        return bool(self._wins >= _LEAST_SHARE * self._tries and surplus > _LEAST_DEVIATIONS * np.sqrt(self._tries))
