"""The steps of training, in order."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from scenewise.context.base import Observation, Scenes
from scenewise.context.cascade import fit_cascade
from scenewise.dataset import Dataset
from scenewise.detect.base import Effort, Frugal, Recipe
from scenewise.detections import Detections, Moment, best_scores
from scenewise.errors import InputError
from scenewise.features.gist import Gist
from scenewise.features.runtime import one_off_networks
from scenewise.fuse.calibration import calibrate, unchanged
from scenewise.fuse.evidence import HeldOut, tabulate, unaided
from scenewise.fuse.selection import FEWEST_IMAGES, FEWEST_SCENES
from scenewise.fuse.stacking import fit_stacker
from scenewise.io.inputs import find_inputs
from scenewise.io.scene_labels import with_scenes
from scenewise.metrics.evaluation import ap_gain, crowding_notes, mean_ap
from scenewise.model import Model
from scenewise.parts import EXPERTS, GISTS
from scenewise.progress import Progress, silent
from scenewise.summary import HeldOutScores, Summary
from scenewise.training.held_out import Learned, learn_context
from scenewise.training.sequences import finer, moments
from scenewise.training.settings import Settings, settle
from scenewise.training.sources import GivenDetections, Source, foreign_source, own_source
from scenewise.training.survey import make_describer, survey

Places: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
_CAMERA_FOLDS = 3
_MOST_UNLABELLED = 5000  # about an hour of training


@one_off_networks()
def train(
    dataset: Dataset,
    *,
    detector: str | None = None,
    detections: GivenDetections | None = None,
    rename: Mapping[str, str] | None = None,
    gist: str | None = None,
    experts: Sequence[str] | None = None,
    fusion: str | None = None,
    scenes: str | os.PathLike[str] | None = None,
    fixed_camera: bool = False,
    classes: Sequence[str] | None = None,
    distill: bool = False,
    unlabelled: Places = (),
    effort: Effort = "normal",
    recipe: Recipe = "default",
    seed: int = 0,
    backbone: str | os.PathLike[str] | None = None,
    progress: Progress = silent,
) -> Model:
    """Return a model trained on every image of the set. Its `summary` has the held-out scores and what was skipped.

    It holds a `detector`, by default the deep one. Given another tool's `detections` on the set (a file, or one
    `Detections` for each sample) it holds none, and rescores that tool's; `rename` maps its names to the labels'.
    `gist`, `experts` and `fusion` follow from those unless they are named. `scenes` is a CSV of scene labels.
    `fixed_camera` says that each folder is one camera that never moves. `classes` limits the model to those.
    With `distill` the model holds a small, fast student of the deep detector, which also learns from the `unlabelled`
    image files and folders. `backbone` is a folder with the weights of facebook/dinov2-small, which are otherwise
    fetched once. The same seed gives the same model on the same machine.
    """
    whole = dataset if scenes is None else with_scenes(dataset, scenes)
    settings = settle(
        rescoring=detections is not None,
        has_scenes=any(sample.scene for sample in whole.samples),
        has_clips=any(sample.clip is not None for sample in whole.samples),
        fixed_camera=fixed_camera,
        detector=detector,
        gist=gist,
        experts=experts,
        fusion=fusion,
        effort=effort,
        recipe=recipe,
        seed=seed,
        backbone=backbone,
        distill=distill,
    )
    if classes is not None and (not classes or isinstance(classes, str)):
        raise InputError("the classes to learn must be a list of at least one name")
    if rename and detections is None:
        raise InputError("only another tool's classes can be renamed; give its detections too")
    if unlabelled and not distill:
        raise InputError("unlabelled images are for a student, so they need --distill")
    added = whole.notes[len(dataset.notes) :]
    chosen = whole if classes is None else whole.with_classes(list(dict.fromkeys(classes)))
    describer = make_describer(settings)  # first, so that missing weights cost no training
    if detections is None:
        others, unread = _images_in(unlabelled, whole) if unlabelled else ([], ())
        if len(others) > _MOST_UNLABELLED:
            added += (f"of the {len(others)} unlabelled images, {_MOST_UNLABELLED} evenly spread ones are used",)
            others = [others[i * len(others) // _MOST_UNLABELLED] for i in range(_MOST_UNLABELLED)]
        source = own_source(replace(chosen, skipped=(*chosen.skipped, *unread)), others, settings, progress)
    else:
        source = foreign_source(chosen, whole, detections, rename or {}, settings, progress)
    model = _assemble(source, describer, settings, progress)
    return replace(model, summary=replace(model.summary, notes=(*added, *model.summary.notes)))


def _images_in(places: Places, labelled: Dataset) -> tuple[list[Path], Sequence[str]]:
    """Return the images in these files and folders, but for the labelled ones among them, and what was skipped."""
    known = {sample.path.resolve() for sample in labelled.samples if sample.path}
    found = find_inputs([places] if isinstance(places, str | os.PathLike) else places)
    if not (others := [item.path for item in found.items if item.path.resolve() not in known]):
        raise InputError("every image of --unlabelled is one of the labelled set's")
    return others, found.skipped


def _assemble(source: Source, describer: Gist | None, settings: Settings, progress: Progress) -> Model:
    ready, candidates = source.ready, source.candidates
    dataset = ready.dataset
    groups = finer(dataset.samples, ready.groups, list(candidates), settings.fixed_camera)
    images = [unaided(dataset.samples[i].labels, found, groups[i]) for i, found in candidates.items()]
    learned, cascade = Learned(None, None, images, [image.candidates for image in images], {}), None
    if ready.crops:
        verdict = "Context is left out: the images are tight crops, which have no scenes."
    elif len(images) < FEWEST_IMAGES:
        verdict = f"Context is left out: {len(images)} held-out images cannot vouch for it ({FEWEST_IMAGES} can)."
    elif len({image.group for image in images}) < FEWEST_SCENES:
        verdict = "Context is left out: the held-out images show too few different scenes to vouch for it."
    else:
        gist, scenes = survey(describer, source, settings, progress)
        scenes, folds = replace(scenes, candidates=candidates), ready.folds
        if "camera" in settings.experts and len(folds) == 1:  # spots are learned from held-out images, too
            folds = np.array_split(np.array(sorted(groups, key=groups.__getitem__)), _CAMERA_FOLDS)
        around = moments(dataset.samples, candidates, settings.fixed_camera)
        seen = {i: replace(_observation(scenes, source, i), moment=around.get(i, Moment())) for i in candidates}
        if source.others:
            scenes = replace(scenes, sightings=np.array([seen[i].sightings() for i in range(len(dataset))]))
        learned = learn_context(gist, scenes, folds, groups, seen, settings, progress)
        if settings.gist and settings.recipe != "paper" and isinstance(source.detector, Frugal):
            work, shared = GISTS[settings.gist].work, learned.context is not None
            cascade = fit_cascade(
                scenes, candidates, source.detector.work, gist_work=work, gist_is_shared=shared, seed=settings.seed
            )
        verdict = _verdict(learned, settings)
    scores = _scores(learned.images, learned.fused, learned.gains, settings.seed)
    if learned.context and scores and scores.gain_interval[1] < 0:
        verdict += " It does harm on the held-out images, and is used only because this fusion was asked for."
    if source.others and not learned.context:
        verdict += " The scores are only calibrated, and keep their order."
    if cascade:
        verdict += f" The gist cascade makes detection about {cascade.speedup:.1f} times as fast."

    calibration, stacker = unchanged(len(dataset.classes)), None
    if images:
        rehearsals = (
            [unaided(labels, found, 0) for labels, found in source.trained.rehearsals] if source.trained else []
        )
        calibration = calibrate(tabulate(rehearsals or images), by_class=not source.others)
        local = np.array([best_scores(image.candidates) for image in images])
        stacker = fit_stacker(local, None, dataset.presence()[list(candidates)])
    notes = (*dataset.notes, *source.notes, *crowding_notes(dataset))
    summary = Summary(scores, verdict, notes, dataset.skipped)
    return Model(
        dataset.classes, source.detector, calibration, learned.context, summary, stacker, learned.outlook, cascade
    )


def _observation(scenes: Scenes, source: Source, i: int) -> Observation:
    sample = scenes.dataset.samples[i]
    seen = Observation(sample.width, sample.height, scenes.gists[i], source.candidates[i], others=source.others.get(i))
    return replace(seen, tokens=scenes.tokens[i]) if scenes.tokens else seen


def _scores(
    images: Sequence[HeldOut], fused: Sequence[Detections], gains: dict[str, float], seed: int
) -> HeldOutScores | None:
    truths, alone = [image.labels for image in images], [image.candidates for image in images]
    if all(labels.ignored.all() for labels in truths):
        return None
    _, low, high = ap_gain(truths, alone, fused, seed, np.array([image.group for image in images]))
    return HeldOutScores(len(images), *mean_ap(truths, alone), *mean_ap(truths, fused), (low, high), gains)


def _verdict(learned: Learned, settings: Settings) -> str:
    if learned.context is None:
        return "Context is left out: it did not help on the held-out images."
    used = "; ".join(EXPERTS[name].about for name in learned.context.experts)
    unused = "; ".join(EXPERTS[name].about for name in settings.experts if name not in learned.context.experts)
    return f"Context in use: {used}." + (f" Left out, as it did not help: {unused}." if unused else "")
