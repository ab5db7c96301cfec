"""How far AP could move on other images of the same kind: a percentile bootstrap over groups of images."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.dataset import Sample
from scenewise.metrics.matching import AT_50, Matches, Protocol
from scenewise.metrics.precision import average_precision

FEWEST_GROUPS = 10
"""A bootstrap over fewer is too sure of itself: over one, its interval has no width."""

_DRAWS = 200
_ENDS = (0.05, 0.95)
_STRETCHES = 20


def independent_groups(samples: Sequence[Sample]) -> Ints:
    """Number the images, but for frames, which resemble their neighbours: those make about 20 unbroken stretches."""
    clips = defaultdict(list)
    for position, sample in enumerate(samples):
        if sample.frame is not None:
            clips[sample.clip].append((sample.frame, position))
    groups, length = np.arange(len(samples)), -(-sum(map(len, clips.values())) // _STRETCHES)
    for frames in clips.values():
        for stretch in np.array_split(np.array(sorted(frames))[:, 1], -(-len(frames) // length)):
            groups[stretch] = stretch[0]
    return np.unique(groups, return_inverse=True)[1]


def resampled_ap(matches: Matches, protocol: Protocol, groups: Ints, seed: int = 0) -> Floats:
    """Return the protocol's AP, shape (1 + draws, classes): on the images as they are, and then on each draw.

    The same `groups` and `seed` give the same draws, so the difference of two results is a paired bootstrap.
    """
    names, members = np.unique(groups, return_inverse=True)
    draws = np.random.default_rng(seed).integers(len(names), size=(_DRAWS, len(names)))
    repeats = np.array([np.ones_like(members), *(np.bincount(draw, minlength=len(names))[members] for draw in draws)])
    ap = average_precision(matches, protocol, repeats=repeats)[0]
    return np.asarray(ap.mean(axis=2) if protocol == "coco" else ap[:, :, AT_50])


def over_classes(ap: Floats) -> Floats:
    """Return each row's mean over the classes that it has boxes of, or 0 with none."""
    return np.asarray(np.nansum(ap, axis=1) / np.maximum((~np.isnan(ap)).sum(axis=1), 1))


def interval(values: Floats) -> tuple[float, float]:
    """Return the 90% interval of a figure, given as a column of `resampled_ap` is."""
    low, high = np.nanquantile(values[1:], _ENDS)
    return float(low), float(high)


def ap_interval(ap: Floats) -> tuple[float, float]:
    """Return the `interval` of an AP, moved so that the draws' median is the AP itself.

    Resampling flatters AP, since fewer distinct boxes are more easily ranked without fault. With many rare classes
    the plain interval lies wholly above the figure.
    """
    low, high = np.clip(np.array(interval(ap)) + ap[0] - np.nanmedian(ap[1:]), 0, 1)
    return float(low), float(high)
