"""Everything that is fitted on held-out images: which context to use and how much, and what the gist expects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Ints
from scenewise.context.base import Expert, LocationPrior, Observation, PresenceModel, Scenes
from scenewise.context.familiarity import fit_familiarity
from scenewise.detections import Detections, best_scores
from scenewise.features.gist import Gist
from scenewise.fuse.calibration import calibrate
from scenewise.fuse.context import Context, Outlook
from scenewise.fuse.evidence import Fusion, HeldOut, tabulate
from scenewise.fuse.published import fit_published
from scenewise.fuse.selection import choose_product, choose_trees, cross_checked, lone_gains, rescored
from scenewise.fuse.stacking import fit_stacker
from scenewise.parallel import in_parallel
from scenewise.parts import EXPERTS
from scenewise.progress import Progress, reported
from scenewise.training.settings import Settings


@dataclass(frozen=True, eq=False)
class Learned:
    """`fused` are the held-out `images`' candidates as scored by a fusion that they had no part in making.

    `gains` are what each expert alone adds to their AP.
    """

    context: Context | None
    outlook: Outlook | None
    images: list[HeldOut]
    fused: list[Detections]
    gains: dict[str, float]


def learn_context(
    gist: Gist | None,
    scenes: Scenes,
    folds: Sequence[Ints],
    groups: Mapping[int, int],
    seen: Mapping[int, Observation],
    settings: Settings,
    progress: Progress,
) -> Learned:
    """Judge each fold by experts that were fitted on the other complete images, and keep what the folds vouch for.

    `groups` are those of the held-out images, within which fusion takes them to be alike.
    """
    names = list(dict.fromkeys([*settings.experts, *(("presence", "priming") if gist else ())]))

    incomplete = np.flatnonzero([not sample.is_complete for sample in scenes.dataset.samples])

    def fit(fold: Ints) -> dict[str, Expert]:
        known = scenes.without(np.union1d(fold, incomplete))
        return {name: EXPERTS[name].load()(known) for name in names}

    fits = in_parallel(fit, [np.zeros(0, np.int64), *folds])
    experts, *blind = reported(fits, len(folds) + 1, "Fitting the experts", progress)
    judges = {int(position): own for fold, own in zip(folds, blind, strict=True) for position in fold}

    def judge(i: int) -> HeldOut:
        evidence = {name: judges[i][name].evidence(seen[i]) for name in settings.experts}
        return HeldOut(scenes.dataset.samples[i].labels, seen[i], evidence, groups[i])

    images = list(reported(map(judge, judges), len(judges), "Weighing the evidence", progress))
    fusion, used, fused = _fusion(settings.fusion, images, {name: experts[name] for name in settings.experts})
    familiarity = fit_familiarity(scenes) if gist else None
    context = outlook = None
    if fusion:
        # Trees fit their own images too well to be calibrated on them.
        scored = fused if settings.fusion == "trees" else [rescored(image, fusion) for image in images]
        table = tabulate([image.with_candidates(found) for image, found in zip(images, scored, strict=True)])
        watching = settings.reads_gist or not settings.fixed_camera  # dusk must not turn a camera's context off
        context = Context(*((gist, familiarity) if watching else (None, None)), used, fusion, calibrate(table))
    if gist and familiarity:
        name, presence = next((name, one) for name, one in experts.items() if isinstance(one, PresenceModel))
        prior = next(one for one in (*used.values(), *experts.values()) if isinstance(one, LocationPrior))
        expected = [
            one.log_probabilities(seen[i].gist) for i in judges if isinstance(one := judges[i][name], PresenceModel)
        ]
        local = np.array([best_scores(image.candidates) for image in images])
        stacker = fit_stacker(local, np.array(expected), scenes.dataset.presence()[list(judges)])
        outlook = Outlook(gist, familiarity, presence, prior, stacker)
    return Learned(context, outlook, images, fused, lone_gains(images))


def _fusion(
    method: str, images: list[HeldOut], experts: dict[str, Expert]
) -> tuple[Fusion | None, dict[str, Expert], list[Detections]]:
    """Return the fusion unless it does not help, the experts that it reads, and the images' cross-checked scores."""
    if method == "trees":
        trees, fused = choose_trees(images)
        return trees, experts, fused
    if method == "product":
        product = choose_product(images)
        return product, {name: experts[name] for name in (product.exponents if product else ())}, cross_checked(images)
    # A published fusion is used because it was asked for, whether or not it helps.
    published, used = fit_published(method, images, experts)
    return published, used, cross_checked(images, lambda others: fit_published(method, others, experts)[0])
