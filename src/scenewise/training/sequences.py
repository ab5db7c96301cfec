"""Training images that follow each other: frames of a clip, or the pictures of one fixed camera."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np

from scenewise.arrays import Ints
from scenewise.dataset import Sample
from scenewise.detections import NEIGHBOURS, Detections, Moment
from scenewise.io.names import camera_of

_STRETCHES, _SHORTEST = 10, 3


def runs(samples: Sequence[Sample], fixed_camera: bool) -> list[list[int]]:
    """Return the positions of each clip's frames, in order. A fixed camera's stills are one clip for each folder."""
    found = defaultdict(list)
    for position, sample in enumerate(samples):
        if sample.clip is not None or fixed_camera:
            found[sample.clip, sample.name.rpartition("/")[0]].append(position)
    return [sorted(run, key=lambda position: samples[position].frame or 0) for run in found.values()]


def stretches(samples: Sequence[Sample], groups: Ints, fixed_camera: bool) -> Ints:
    """Return the `groups` with each clip as one, or cut into stretches where there would be too few to hold out.

    A fixed camera's are always cut, since what it learns must be tried on its own other frames.
    """
    groups, clips = groups.copy(), runs(samples, fixed_camera)
    for run in clips:
        count = _STRETCHES if fixed_camera or len(clips) < _STRETCHES else 1
        count = max(min(count, len(run) // _SHORTEST), 1)
        groups[run] = groups.max() + 1 + np.arange(len(run)) * count // len(run)
    return np.unique(groups, return_inverse=True)[1]


def finer(samples: Sequence[Sample], groups: Ints, held_out: Sequence[int], fixed_camera: bool) -> dict[int, int]:
    """Return the held-out images' groups, with stretches of clips cut again if fusion would have too few to go by."""
    own = {position: (int(groups[position]), 0) for position in held_out}
    cuts = -(-_STRETCHES // max(len(set(own.values())), 1))
    for run in runs(samples, fixed_camera) if cuts > 1 else ():
        for _, members in groupby((position for position in run if position in own), lambda position: groups[position]):
            stretch = list(members)
            count = max(min(cuts, len(stretch) // _SHORTEST), 1)
            own |= {position: (own[position][0], i * count // len(stretch)) for i, position in enumerate(stretch)}
    if not any(part for _, part in own.values()):
        return {position: group for position, (group, _) in own.items()}
    numbers = {key: number for number, key in enumerate(sorted(set(own.values())))}
    return {position: numbers[key] for position, key in own.items()}


def moments(samples: Sequence[Sample], candidates: Mapping[int, Detections], fixed_camera: bool) -> dict[int, Moment]:
    """Return the moment of each image that has candidates, with those of its neighbours that have some too."""
    found = {}
    for run in runs(samples, fixed_camera):
        for place, position in enumerate(run):
            near = run[max(place - NEIGHBOURS, 0) : place][::-1], run[place + 1 : place + 1 + NEIGHBOURS]
            before, after = (tuple(candidates[i] for i in side if i in candidates) for side in near)
            found[position] = Moment(camera_of(samples[position].name, samples[position].clip), before, after)
    return found
