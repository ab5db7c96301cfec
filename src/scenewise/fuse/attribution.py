"""Which expert moved a box. This only runs the fusion, so it serves products, trees and the published ones alike."""

from collections.abc import Mapping, Sequence

import numpy as np

from scenewise.arrays import Floats
from scenewise.fuse.context import Context, Weighing

_PEERS = 200


def usual_evidence(weighings: Sequence[Weighing], scores: Floats) -> list[dict[str, Floats]]:
    """Return for each of the detector's `scores` every expert's mean cues, over the 200 boxes nearest to it in rank.

    Cues have no natural zero, since a fusion's bias takes up their means. So an expert says nothing about a box when
    it says what it usually does about boxes of that score.
    """
    known = np.concatenate([one.seen.candidates.scores for one in weighings])
    order = np.argsort(known, kind="stable")
    ranks = sum(np.searchsorted(known[order], scores, side) for side in ("left", "right")) // 2
    peers = [order[start : start + _PEERS] for start in np.clip(ranks - _PEERS // 2, 0, max(len(known) - _PEERS, 0))]
    usual: list[dict[str, Floats]] = [{} for _ in peers]
    for name in weighings[0].evidence:
        cues = np.concatenate([one.evidence[name] for one in weighings])
        for means, rows in zip(usual, peers, strict=True):
            means[name] = cues[rows].mean(axis=0)
    return usual


def contributions(context: Context, weighing: Weighing, row: int, usual: Mapping[str, Floats]) -> dict[str, float]:
    """Return what each expert adds to one box's probability. They sum to its distance from one with `usual` cues.

    The experts are let in one by one, and each step is that expert's. Steps depend on the order, so they are averaged
    over every rotation of it, forwards and backwards, which for up to three experts gives Shapley's values.
    """
    found, names = weighing.seen.candidates, list(weighing.evidence)
    silent = {name: cues.copy() for name, cues in weighing.evidence.items()}
    for name in names:
        silent[name][row] = usual[name]

    def probability(heard: Sequence[str]) -> float:
        fused = context.product.fuse(weighing.seen, silent | {name: weighing.evidence[name] for name in heard})
        return float(context.calibration.probabilities(fused, found.class_ids)[row])

    orders = [way[start:] + way[:start] for way in (names, names[::-1]) for start in range(len(names))]
    shares = dict.fromkeys(names, 0.0)
    for order in orders:
        steps = np.diff([probability(order[:count]) for count in range(len(order) + 1)])
        for name, step in zip(order, steps.tolist(), strict=True):
            shares[name] += step / len(orders)
    return shares
