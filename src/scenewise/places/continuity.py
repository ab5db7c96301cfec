"""Telling a walk from a heap of photographs, by their gists alone."""

from collections import deque
from collections.abc import Iterable, Sequence

import numpy as np

from scenewise.arrays import Bools, Floats

_LAG = 4
_LEAST_SHARE, _LEAST_DEVIATIONS = 0.7, 2.5
_LEAST_POOLED_SHARE = 0.6  # a brisk walk indoors wins only about 0.65 under a classical gist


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

    def cut(self) -> None:
        """Start another clip, and keep the count."""
        self._recent.clear()

    def is_walk(self, share: float = _LEAST_SHARE) -> bool:
        surplus = 2 * self._wins - self._tries
        return bool(self._wins >= share * self._tries and surplus > _LEAST_DEVIATIONS * np.sqrt(self._tries))


def look_walked(clips: Iterable[Iterable[Floats]], share: float = _LEAST_POOLED_SHARE) -> bool:
    """Return whether clips of unit-length gists pass the test together, though each may be too short to tell."""
    continuity = Continuity()
    for clip in clips:
        continuity.cut()
        for gist in clip:
            continuity.see(gist)
    return continuity.is_walk(share)


def labelled_walk(gists: Floats, cuts: Bools, labels: Sequence[str]) -> bool:
    """Return whether labelled rows are a walk. Sorted photographs win just after each change of label.

    So the lower share is enough only within runs of one label.
    """
    changes = np.array(labels) != np.roll(labels, 1)
    clips, runs = (np.split(gists, np.flatnonzero(starts[1:]) + 1) for starts in (cuts, cuts | changes))
    return look_walked(clips, _LEAST_SHARE) or look_walked(runs)
