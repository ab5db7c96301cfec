"""The steps of training, in order."""

import os
from collections.abc import Mapping, Sequence
from typing import get_args

import numpy as np

from scenewise.arrays import Floats
from scenewise.context.base import Scenes
from scenewise.dataset import Dataset
from scenewise.detect.base import Effort, Job, Recipe, Trained
from scenewise.detections import Detections
from scenewise.errors import InputError
from scenewise.features.frame import Frame
from scenewise.features.gist import Gist
from scenewise.features.reduced import fit_reduced
from scenewise.fuse.calibration import calibrate, unchanged
from scenewise.fuse.evidence import HeldOut, tabulate, unaided
from scenewise.fuse.selection import FEWEST_IMAGES, FEWEST_SCENES, cross_checked
from scenewise.gists import make_gist
from scenewise.metrics.evaluation import ap_gain, crowding_notes, mean_ap
from scenewise.model import Context, Model
from scenewise.parallel import in_parallel
from scenewise.parts import DETECTORS, EXPERTS, GISTS
from scenewise.progress import Progress, reported, silent
from scenewise.summary import HeldOutScores, Summary
from scenewise.training.held_out import fit_context, with_evidence
from scenewise.training.preparation import Prepared, prepare


def train(
    dataset: Dataset,
    *,
    detector: str = "deep",
    gist: str | None = None,
    classes: Sequence[str] | None = None,
    effort: Effort = "normal",
    recipe: Recipe = "default",
    seed: int = 0,
    backbone: str | os.PathLike[str] | None = None,
    progress: Progress = silent,
) -> Model:
    """Return a model trained on every image of the set. Its `summary` has the held-out scores and what was skipped.

    `gist` is by default the detector's own. `classes` limits it to those. `backbone` is a folder with the weights of
    facebook/dinov2-small, which are otherwise fetched once. The same seed gives the same model on the same machine.
    """
    if gist is None:
        gist = DETECTORS[detector].gist if detector in DETECTORS else ""
    for what, name, names in (
        ("detector", detector, DETECTORS),
        ("gist", gist, GISTS),
        ("effort", effort, get_args(Effort)),
        ("recipe", recipe, get_args(Recipe)),
    ):
        if name not in names:
            raise InputError(f"no {what} is named {name!r}; choose from {', '.join(names)}")
    if recipe == "paper" and detector == "deep":
        raise InputError("the paper's recipe is for the detectors fragments and moments; name one of them")
    if not 0 <= seed < 2**63:
        raise InputError(f"the seed must be a whole number from 0 to 2**63 - 1, not {seed}")
    if classes is not None and (not classes or isinstance(classes, str)):
        raise InputError("the classes to learn must be a list of at least one name")
    ready = prepare(dataset if classes is None else dataset.with_classes(list(dict.fromkeys(classes))), seed, progress)
    dataset = ready.dataset
    trained: Trained = DETECTORS[detector].load()(
        Job(dataset, ready.folds, ready.crops, effort, seed, backbone, progress, recipe)
    )
    candidates = _held_out_candidates(ready, trained, progress)
    images = [unaided(dataset.samples[i].labels, found, int(ready.groups[i])) for i, found in candidates.items()]
    rehearsals = [unaided(labels, found, 0) for labels, found in trained.rehearsals]
    calibration = calibrate(tabulate(rehearsals or images)) if images else unchanged(len(dataset.classes))

    context, fused = None, [image.candidates for image in images]
    if ready.crops:
        verdict = "Context is left out: the images are tight crops, which have no scenes."
    elif len(images) < FEWEST_IMAGES:
        verdict = f"Context is left out: {len(images)} held-out images cannot vouch for it ({FEWEST_IMAGES} can)."
    elif len({image.group for image in images}) < FEWEST_SCENES:
        verdict = "Context is left out: the held-out images show too few different scenes to vouch for it."
    else:
        describer, gists = _fit_gist(gist, backbone, dataset, trained, progress)
        scenes = Scenes(dataset, gists, ready.groups)
        images = [image for fold in ready.folds for image in with_evidence(scenes, fold, candidates)]
        context, fused = fit_context(describer, scenes, images), cross_checked(images)
        verdict = _verdict(context)
    notes = (*dataset.notes, *trained.notes, *crowding_notes(dataset))
    summary = Summary(_scores(images, fused, seed), verdict, notes, dataset.skipped)
    return Model(dataset.classes, trained.detector, calibration, context, summary)


def _held_out_candidates(ready: Prepared, trained: Trained, progress: Progress) -> Mapping[int, Detections]:
    blind = {
        int(position): detector for fold, detector in zip(ready.folds, trained.blind, strict=True) for position in fold
    }
    found = in_parallel(lambda i: blind[i].detect(Frame(str(ready.dataset.samples[i].path))), blind)
    return dict(zip(blind, reported(found, len(blind), "Trying the held-out images", progress), strict=True))


def _fit_gist(
    kind: str, backbone: str | os.PathLike[str] | None, dataset: Dataset, trained: Trained, progress: Progress
) -> tuple[Gist, Floats]:
    """Return the gist as the model will hold it, and its values for each image."""
    classical = GISTS[kind].classical
    gist = trained.free_gists.get(kind) or make_gist(kind, {} if classical else {"backbone": backbone})
    frames = (Frame(str(sample.path), trained.shared.get(i)) for i, sample in enumerate(dataset.samples))
    rows = np.array(list(reported(in_parallel(gist.describe, frames), len(dataset), "Describing the scenes", progress)))
    if not classical:
        return gist, rows
    reduced = fit_reduced(gist, rows)
    return reduced, reduced.project(rows)


def _scores(images: Sequence[HeldOut], fused: Sequence[Detections], seed: int) -> HeldOutScores | None:
    truths, alone = [image.labels for image in images], [image.candidates for image in images]
    if all(labels.ignored.all() for labels in truths):
        return None
    _, low, high = ap_gain(truths, alone, fused, seed)
    return HeldOutScores(len(images), *mean_ap(truths, alone), *mean_ap(truths, fused), (low, high))


def _verdict(context: Context | None) -> str:
    if context is None:
        return "Context is left out: it did not help on the held-out images."
    used = ", ".join(EXPERTS[name].about for name in context.experts)
    unused = ", ".join(part.about for name, part in EXPERTS.items() if name not in context.experts)
    return f"Context in use: {used}." + (f" Left out, as it did not help: {unused}." if unused else "")
