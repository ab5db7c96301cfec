"""Cutting a walk into stretches to hold out, since a frame is too like its neighbours to be tested against them."""

import numpy as np

from scenewise.arrays import Bools, Ints

FOLDS = 3
_PARTS = (0.2, 0.5, 0.8)


def visits(labels: Ints, cuts: Bools) -> Ints:
    """Number the runs of one label. `cuts` marks the first frame of each clip."""
    return np.asarray(np.cumsum(cuts | (np.diff(labels, prepend=-1) != 0)) - 1)


def stretches(labels: Ints, cuts: Bools, *units: Ints) -> Ints:
    """Return a group for each row: the first of the `units` that its label has enough of to fill the folds.

    A label with too few of any, such as a place that was passed once, is cut into parts. The parts on the two sides of
    a border are one stretch: were only one held out, its frames would all go to the neighbouring place.
    """
    keys = np.zeros((len(labels), 2), dtype=int)
    parts = np.full(len(labels), -1)
    for label in np.unique(labels):
        own = np.flatnonzero(labels == label)
        if usable := [kind for kind, unit in enumerate(units) if len(np.unique(unit[own])) >= FOLDS]:
            keys[own, 0], keys[own, 1] = 1 + usable[0], units[usable[0]][own]
            continue
        for unit in np.unique(units[-1][own]):
            rows = own[units[-1][own] == unit]
            parts[rows] = np.digitize((np.arange(len(rows)) + 0.5) / len(rows), _PARTS)
    starts = (
        (np.diff(parts, prepend=-1) != 0) | (np.diff(labels, prepend=-1) != 0) | (np.diff(units[-1], prepend=-1) != 0)
    )
    across = (parts == 0) & (np.roll(parts, 1) == len(_PARTS)) & ~cuts
    keys[parts >= 0, 1] = np.cumsum(starts & ~across)[parts >= 0]
    return np.unique(keys, axis=0, return_inverse=True)[1].ravel()


def thinned(labels: Ints, most: int) -> Ints:
    """Return about `most` rows at most, in order: evenly spaced among each label's, and at least one of each."""
    kept = []
    for label in np.unique(labels):
        own = np.flatnonzero(labels == label)
        count = min(len(own), -(-len(own) * most // len(labels)))
        kept.append(own[np.arange(count) * len(own) // count])
    return np.sort(np.concatenate(kept))
