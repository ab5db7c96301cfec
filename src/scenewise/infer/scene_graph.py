"""Exact inference in the tree scene -> presence of each class -> patches (Murphy, Torralba and Freeman 2003).

A class is present exactly when one of its patches is on. With that constraint, a joint state has the weight

    scene[c] * product over classes of table[c, class, present] * product over patches of P(on or off | its pixels)

One pass up and one down give every marginal, in time linear in the patches and in scenes times classes.
"""

from typing import NamedTuple

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.logistic import log_expit, log_softmax, logsumexp


class Beliefs(NamedTuple):
    """log P(scene), shape (scenes,), and the log odds that each class is `present` and each of the `patches` is on."""

    scene: Floats
    present: Floats
    patches: Floats


def infer(log_scene: Floats, log_table: Floats, patches: Floats, class_ids: Ints) -> Beliefs:
    """Return the marginals given all the evidence.

    `log_scene` (scenes,) need not be normalised, and is -inf for a scene that is ruled out. `log_table` (scenes,
    classes, 2) is finite, and is log P(absent or present | scene) or any other potential. `patches` (n,) are finite
    log odds from local evidence, and `class_ids` their classes. A class with no patch is surely absent.
    """
    off = log_expit(-patches)
    all_off = np.bincount(class_ids, off, log_table.shape[1]).astype(np.float64)
    local = np.column_stack([all_off, _log_complement(all_off)])
    up = np.logaddexp.reduce(log_table + local, axis=2)
    scene = log_softmax(log_scene + up.sum(axis=1))
    # What a class hears from the scene leaves out what it told the scene itself.
    absent, present = logsumexp((scene[:, None] - up)[..., None] + log_table, axis=0).T
    others_off = np.minimum(all_off[class_ids] - off, 0)
    # A patch that is off leaves its class absent only if all the others are off too.
    if_off = np.logaddexp(_log_complement(others_off), others_off + (absent - present)[class_ids])
    return Beliefs(scene, present - absent + local[:, 1] - local[:, 0], patches - if_off)


def expected_presence(log_scene: Floats, log_present: Floats) -> Floats:
    """Return log P(present), shape (..., classes), from log P(scene) and log P(present | scene) (scenes, classes)."""
    return np.asarray(logsumexp(log_scene[..., None] + log_present, axis=-2))


def _log_complement(log_p: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(-np.expm1(log_p)))
