"""Distilling: train the deep detector, then teach a small convolutional network its tokens and its boxes.

The trunk learns in a first cycle, without the held-out images. They join for a second one, in which only the head and
the refiner learn. So the gist, which is the trunk's, has seen none of the labels that context is then judged on.
"""

import copy
import threading
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import nn

from scenewise.arrays import Floats
from scenewise.detect.base import Effort, Job, Trained
from scenewise.detect.deep.backbones import fetch_backbones
from scenewise.detect.deep.plan import make_plan
from scenewise.detect.deep.refiner import Refiner, RefinerLessons
from scenewise.detect.deep.schedule import LATECOMER_WEIGHT, as_networks, side_by_side, teach
from scenewise.detect.deep.trainer import teach_deep
from scenewise.detect.deep.trials import held_out_ap
from scenewise.detect.student.detector import Student
from scenewise.detect.student.lessons import StudentLessons
from scenewise.detect.student.network import Front, StudentNetwork, Whole
from scenewise.detect.student.unlabelled import taught_examples
from scenewise.features.runtime import Network
from scenewise.features.weights import read_trunk
from scenewise.learn.descent import cycle, descend, trains_in_bfloat16
from scenewise.parallel import in_parallel

_STEPS: dict[Effort, float] = {"quick": 3.0, "normal": 8.0, "best": 20.0}  # for each image
_FEWEST_IMAGES = 300  # a smaller set gets as many steps as one of this many
_SECOND_SHARE = 0.3  # of those steps, for the head alone
_SECOND_PEAK = 0.3
_TOKEN_WIDTH = 64


def train_student(job: Job) -> Trained:
    """Return the student, and one that is blind to the job's fold, if it has one."""
    weights = read_trunk()
    plan = replace(make_plan(job), shares=())
    teachers, cache = teach_deep(job, plan, fetch_backbones(job, plan).make(), all_pixels=True)
    examples, skipped = taught_examples(job, teachers[-1], cache.examples)  # blind, or its boxes would leak the fold
    front, scales, box_counts = Front(weights), cache.fitted.scales.numpy()[:_TOKEN_WIDTH], job.dataset.box_counts()
    lessons = StudentLessons(examples, box_counts, plan.sampling, scales, Network(front.to_onnx()))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(job.seed)
        network, refiner = StudentNetwork(weights, len(box_counts), len(scales)), Refiner(scales, len(box_counts))
    steps = round(_STEPS[job.effort] * max(len(job.dataset) + len(job.unlabelled), _FEWEST_IMAGES))
    held_out, rng = np.isin(lessons.images, job.folds), np.random.default_rng([job.seed, 4])

    def learn(part: nn.Module, priorities: Floats, paces: list[float], stage: str, stop: threading.Event) -> None:
        chances, seeds = priorities / priorities.sum(), (rng.spawn(1)[0] for _ in paces)
        with closing(in_parallel(lambda own: lessons.batch(chances, own), seeds)) as batches:
            loss = lambda _: lessons.loss(network, next(batches), part is network)  # noqa: E731
            for step in descend(part, loss, paces, trains_in_bfloat16()):
                job.progress(stage, step, len(paces))
                if stop.is_set():
                    return

    def as_it_is() -> Network:
        return Network(Whole(front, copy.deepcopy(network), scales).to_onnx())

    side_by_side(partial(learn, network, lessons.priorities * ~held_out, cycle(steps), "Teaching the student"))
    first, late = as_it_is(), lessons.priorities * np.where(held_out, LATECOMER_WEIGHT, 1)
    pictured = [example for example in examples if isinstance(example.pixels, np.ndarray)]
    seen = list(in_parallel(lambda one: replace(one, tokens=first(np.asarray(one.pixels)[None])[2]), pictured))
    edges = RefinerLessons(seen, box_counts, plan, np.zeros(len(scales), dtype=bool))
    _, refiners = side_by_side(
        partial(learn, network.head, late, cycle(round(steps * _SECOND_SHARE), _SECOND_PEAK), "Settling its head"),
        partial(teach, [refiner], edges, steps, job, "Teaching it edges"),
    )
    final, *blind = (
        Student(job.dataset.classes, own, own_refiner, plan.sampling)
        for own, own_refiner in zip((as_it_is(), first), as_networks(refiners), strict=False)
    )
    notes = [plan.describe()]
    if job.folds:
        ours, theirs = (
            held_out_ap([(job.dataset.samples[i], detector) for i in job.folds[0]], stage, job.progress)
            for detector, stage in ((blind[0], "Trying the student"), (teachers[-1], "Trying its teacher"))
        )
        notes.append(f"on the held-out images the student has AP {100 * ours:.1f}, and its teacher {100 * theirs:.1f}")
    return Trained(final, blind, tuple(notes), {"deep": final}, skipped=skipped)
