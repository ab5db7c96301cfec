"""Splitting images into folds, so that nothing held out has a near twin among the rest."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from scenewise.arrays import Floats, Ints, Pixels

_THUMBNAIL = 24
_ALIKE = 0.92
_BLOCK = 1024
_COMMON = 20
_LARGEST_GROUP, _STRETCH = 0.5, 0.1  # of all the images


def thumbnail(pixels: Pixels) -> Floats:
    """Return a tiny grey copy with zero mean and unit length, shape (24, 24), whose dot products are correlations."""
    small = Image.fromarray(pixels).resize((_THUMBNAIL, _THUMBNAIL), Image.Resampling.BOX).convert("L")
    grey = np.array(small, dtype=np.float32)
    grey -= grey.mean()
    grey /= np.linalg.norm(grey) + 1e-3
    return grey


def group_alike(thumbnails: Floats, origins: Sequence[str], presence: Floats | None = None) -> Ints:
    """Return a group for each image, joining those that look alike, mirrored or not, or have the same origin.

    Images must be in natural order. A group with most of them, as from one camera, is cut into stretches, or
    nothing could be held out. So is one with most of a common class's images, by `presence` (images, classes).
    """
    from scipy.sparse import coo_array, csgraph  # imported here, since running a model never needs it

    count = len(thumbnails)
    plain, turned = thumbnails.reshape(count, -1), thumbnails[:, :, ::-1].reshape(count, -1)
    _, first, origin = np.unique(origins, return_index=True, return_inverse=True)
    groups: Ints = first[origin]
    for start in range(0, count, _BLOCK):
        block = plain[start : start + _BLOCK]
        rows, columns = np.nonzero(np.maximum(block @ plain.T, block @ turned.T) > _ALIKE)
        links = coo_array((np.ones(len(rows), dtype=bool), (groups[rows + start], groups[columns])), (count, count))
        groups = csgraph.connected_components(links, directed=False)[1][groups]
    kinds = np.ones((count, 1))
    kinds = kinds if presence is None else np.hstack([kinds, presence[:, presence.sum(axis=0) >= _COMMON]])
    held = np.zeros((groups.max() + 1, kinds.shape[1]))
    np.add.at(held, groups, kinds)
    stretches = np.zeros(count, dtype=int)
    for group in np.flatnonzero((held > kinds.sum(axis=0) * _LARGEST_GROUP).any(axis=1)):
        members = np.flatnonzero(groups == group)
        whole = count if len(members) > count * _LARGEST_GROUP else len(members)
        stretch = max(round(whole * _STRETCH), int(np.bincount(origin).max()), 2)
        stretches[members] = np.searchsorted(members, first[origin[members]]) // stretch
    return np.unique(groups * count + stretches, return_inverse=True)[1]


def deal(groups: Ints, presence: Floats, folds: int, rng: np.random.Generator) -> Ints:
    """Return each image's fold, keeping groups whole and spreading each class of `presence` (images, classes).

    Groups with the rarest classes are dealt first, and to fold 0 last, so that its complement keeps them.
    """
    held = np.zeros((groups.max() + 1, presence.shape[1] + 1))
    np.add.at(held, groups, np.column_stack([presence, np.ones(len(groups))]))
    rarest = np.where(held > 0, held.sum(axis=0), np.inf)
    dealt, fold_of = np.zeros((folds, held.shape[1])), np.zeros(len(held), dtype=int)
    for group in np.lexsort((rng.random(len(held)), -held[:, -1], rarest.min(axis=1))):
        fold_of[group] = np.lexsort((-np.arange(folds), dealt[:, -1], dealt[:, rarest[group].argmin()]))[0]
        dealt[fold_of[group]] += held[group]
    return fold_of[groups]
