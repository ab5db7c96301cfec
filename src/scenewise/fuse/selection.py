"""Deciding which experts to trust, and measuring that decision on images that had no part in it."""

from collections.abc import Callable, Sequence

import numpy as np

from scenewise.arrays import Floats
from scenewise.detections import Detections
from scenewise.fuse.evidence import Fusion, HeldOut, Table, tabulate
from scenewise.fuse.product import Product, fit_product
from scenewise.fuse.trees import Trees, fit_trees
from scenewise.learn.linear import log_loss
from scenewise.metrics.evaluation import mean_ap
from scenewise.parallel import in_parallel

FEWEST_IMAGES, FEWEST_SCENES = 30, 10
"""Fewer held-out images, or groups of near-duplicates among them, cannot vouch for any context."""

_FOLDS = 5
_STANDARD_ERRORS = 1.5
_LEAST_GAIN, _LEAST_TREES_GAIN = 0.001, 0.003


def choose_product(images: Sequence[HeldOut]) -> Product | None:
    """Return the product of the experts that help under cross-validation, or None if none does.

    An expert joins if it lowers the log loss by clearly more than chance, and those chosen must together raise AP.
    """
    table = tabulate(images)
    if not table.hit.any() or len(np.unique(table.groups)) < _FOLDS:
        return None
    chosen: list[str] = []
    losses = _group_losses(table, chosen)
    while trials := {name: _group_losses(table, [*chosen, name]) for name in table.evidence if name not in chosen}:
        clear = [name for name, trial in trials.items() if _clearly_positive(losses - trial)]
        if not clear:
            break
        chosen.append(min(clear, key=lambda name: float(trials[name].sum())))
        losses = trials[chosen[-1]]
    if not chosen:
        return None
    if _gain(images, _cross_validated(images, table, chosen)) < _LEAST_GAIN:
        return None
    return fit_product(table, chosen, np.ones(len(table.hit), dtype=bool))


def choose_trees(images: Sequence[HeldOut]) -> tuple[Trees | None, list[Detections]]:
    """Return trees on all the experts if they help under cross-validation, and the candidates as that scored them.

    There is one choice to make, and no image has a say in whether its own fold's new scores count.
    """
    table, alone = tabulate(images), [image.candidates for image in images]
    if not table.hit.any() or len(np.unique(table.groups % _FOLDS)) < _FOLDS:
        return None, alone
    parts = [table.groups % _FOLDS != fold for fold in range(_FOLDS + 1)]  # the last has every row
    *blind, trees = in_parallel(lambda rows: fit_trees(table, list(table.evidence), rows), parts)
    fused = [rescored(image, blind[image.group % _FOLDS]) for image in images]

    def helps(without: int) -> bool:
        kept = [i for i, image in enumerate(images) if image.group % _FOLDS != without]
        return _gain([images[i] for i in kept], [fused[i] for i in kept]) >= _LEAST_TREES_GAIN

    *verdicts, overall = map(helps, range(_FOLDS + 1))
    counted = [
        new if verdicts[image.group % _FOLDS] else image.candidates for image, new in zip(images, fused, strict=True)
    ]
    return trees if overall else None, counted


def lone_gains(images: Sequence[HeldOut]) -> dict[str, float]:
    """Return what each expert adds to the detector's AP with no other, in a cross-validated product."""
    table = tabulate(images)
    gains = in_parallel(lambda name: _gain(images, _cross_validated(images, table, [name])), table.evidence)
    return dict(zip(table.evidence, gains, strict=True))


def cross_checked(
    images: Sequence[HeldOut], choose: Callable[[Sequence[HeldOut]], Fusion | None] = choose_product
) -> list[Detections]:
    """Return each image's candidates as scored by the fusion that is chosen from the other folds."""
    results = [image.candidates for image in images]
    folds = np.unique([image.group for image in images], return_inverse=True)[1] % (_FOLDS - 1)
    for fold in np.unique(folds):
        others = [images[position] for position in np.flatnonzero(folds != fold).tolist()]
        if others and (fusion := choose(others)):
            for position in np.flatnonzero(folds == fold).tolist():
                results[position] = rescored(images[position], fusion)
    return results


def rescored(image: HeldOut, fusion: Fusion) -> Detections:
    """Return an image's candidates with their fused scores."""
    return image.candidates.with_scores(fusion.fuse(image.seen, image.evidence))


def _cross_validated(images: Sequence[HeldOut], table: Table, experts: Sequence[str]) -> list[Detections]:
    products = [fit_product(table, experts, table.groups % _FOLDS != fold) for fold in range(_FOLDS)]
    return [rescored(image, products[image.group % _FOLDS]) for image in images]


def _gain(images: Sequence[HeldOut], fused: Sequence[Detections]) -> float:
    truths = [image.labels for image in images]
    return mean_ap(truths, fused)[0] - mean_ap(truths, [image.candidates for image in images])[0]


def _group_losses(table: Table, experts: Sequence[str]) -> Floats:
    """Return each group's summed log loss, under a product fitted without its fold."""
    logits = np.zeros(len(table.scores))
    for fold in range(_FOLDS):
        own = table.groups % _FOLDS == fold
        logits[own] = fit_product(table, experts, ~own).logits(table.scores, table.evidence)[own]
    groups = np.unique(table.groups, return_inverse=True)[1]
    return np.bincount(groups, log_loss(logits, table.quality)).astype(float)


def _clearly_positive(gains: Floats) -> bool:
    return bool(gains.mean() > _STANDARD_ERRORS * gains.std(ddof=1) / np.sqrt(len(gains)))
