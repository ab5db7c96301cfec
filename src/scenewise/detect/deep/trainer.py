"""Training the deep detector: cache the tokens, teach the head and the refiner, and choose the backbone."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from scenewise.detect.base import Job, Trained
from scenewise.detect.deep.backbones import fetch_backbones
from scenewise.detect.deep.cache import Cache, Example, fill_cache
from scenewise.detect.deep.detector import DeepDetector
from scenewise.detect.deep.head import Head, HeadLessons
from scenewise.detect.deep.namer import Namer
from scenewise.detect.deep.naming import fit_namers
from scenewise.detect.deep.plan import Plan, make_plan
from scenewise.detect.deep.refiner import Refiner, RefinerLessons
from scenewise.detect.deep.schedule import as_networks, side_by_side, teach
from scenewise.detect.deep.thrift import cheapest_backbone
from scenewise.errors import InputError
from scenewise.features.backbone import Backbone
from scenewise.learn.descent import training_device

_MOST_DENSE_CLASSES = 40
_USUAL_PROPOSALS, _STRONG, _PROMISING = 25, 0.1, 0.05


def train_deep(job: Job) -> Trained:
    """Return the deep detector for a job, with a blind one for each fold."""
    plan = make_plan(job)
    backbones = fetch_backbones(job, plan)
    detectors, cache = teach_deep(job, plan, backbones.make())
    notes, probe, shared = [plan.describe()], cache.fitted.probe.numpy(), cache.shared
    del cache  # to make room for the backbones on trial
    if cheaper := cheapest_backbone(job, detectors[1:], backbones, probe, plan.shares):
        detectors = [replace(detector, backbone=cheaper[0]) for detector in detectors]
        notes.append(f"the backbone's second half sees {cheaper[1]:.0%} of the patches, which kept the held-out AP")
    return Trained(detectors[0], detectors[1:], tuple(notes), {"deep": detectors[0].backbone}, shared)


def teach_deep(job: Job, plan: Plan, backbone: Backbone, all_pixels: bool = False) -> tuple[list[DeepDetector], Cache]:
    """Return a detector that learned from every image and one blind to each fold, and their examples."""
    training_device()  # so that a missing one is told before the long pass over the images
    cache = fill_cache(job, backbone, plan.views, all_pixels or _has_many_classes(job))
    classes, examples, box_counts = job.dataset.classes, cache.examples, job.dataset.box_counts()
    namers: Sequence[Namer | None] = [None] * (len(job.folds) + 1)
    if _has_many_classes(job):
        namers = fit_namers(examples, len(classes), job.folds, job.seed)
        examples, box_counts = [_as_one_class(example) for example in examples], box_counts.sum(keepdims=True)
    scales, late = cache.fitted.scales.numpy(), cache.fitted.late.numpy()
    head_lessons = HeadLessons(examples, box_counts, plan, late)
    refiner_lessons = RefinerLessons(examples, box_counts, plan, late)
    if not len(refiner_lessons.images):
        raise InputError("every labelled box is too small to see; if they are fractions of the image, use pixels")

    runs = max(len(job.folds), 1)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(job.seed)
        heads = [Head(scales, len(box_counts)) for _ in range(runs)]
        refiners = [Refiner(scales, len(box_counts)) for _ in range(runs)]
    taught = side_by_side(
        partial(teach, heads, head_lessons, plan.head_steps, job, "Learning to find objects"),
        partial(teach, refiners, refiner_lessons, plan.refiner_steps, job, "Learning their edges"),
    )
    detectors = [
        DeepDetector(classes, backbone, cache.reducer, head, refiner, _USUAL_PROPOSALS, _STRONG, _PROMISING, namer)
        for head, refiner, namer in zip(*map(as_networks, taught), namers, strict=True)
    ]
    return detectors, cache


def _has_many_classes(job: Job) -> bool:
    return len(job.dataset.classes) > _MOST_DENSE_CLASSES


def _as_one_class(example: Example) -> Example:
    labels = replace(example.labels, class_ids=0 * example.labels.class_ids)
    return replace(example, labels=labels, unboxed=np.array([example.unboxed.any()]))
