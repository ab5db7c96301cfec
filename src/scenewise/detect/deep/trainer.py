"""Training the deep detector: cache the tokens, then teach the head and the refiner side by side.

The first fold costs nothing extra. Its images are kept out of a first, long cycle of the learning rate, after which a
copy of the networks is put aside, and join in for a second, short one. Both copies thus end settled, and score alike.
"""

import copy
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

import numpy as np
import torch

from scenewise.arrays import Bools, Floats, Ints
from scenewise.detect.base import Job, Trained
from scenewise.detect.deep.cache import fill_cache
from scenewise.detect.deep.detector import DeepDetector
from scenewise.detect.deep.head import Head, HeadLessons
from scenewise.detect.deep.plan import BLIND_SHARE, make_plan
from scenewise.detect.deep.refiner import Refiner, RefinerLessons
from scenewise.errors import InputError
from scenewise.features.backbone import fetch_backbone
from scenewise.features.runtime import Network, has_bfloat16
from scenewise.learn.descent import cycle, descend
from scenewise.parallel import cores

Net = TypeVar("Net", Head, Refiner)
Pupil = TypeVar("Pupil", contravariant=True)

_SECOND_PEAK = 0.5
_LATECOMER_WEIGHT = 2.0


class Lessons(Protocol[Pupil]):
    """Items to learn from: for each, the position of its image, and how often it should be drawn."""

    images: Ints
    priorities: Floats

    def loss(self, network: Pupil, chances: Floats, rng: np.random.Generator, /) -> torch.Tensor: ...


def train_deep(job: Job) -> Trained:
    """Return the deep detector for a job, with a blind one for each fold."""
    plan = make_plan(job)
    backbone = fetch_backbone(job.backbone, plan.sampling)
    cache = fill_cache(job, backbone, plan.views)
    box_counts = job.dataset.box_counts()
    head_lessons = HeadLessons(cache.examples, box_counts, plan.head_batch)
    refiner_lessons = RefinerLessons(cache.examples, box_counts)
    if not len(refiner_lessons.images):
        raise InputError("every labelled box is too small to see; if they are fractions of the image, use pixels")

    runs = max(len(job.folds), 1)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(job.seed)
        heads = [Head(cache.scales, len(box_counts)) for _ in range(runs)]
        refiners = [Refiner(cache.scales, len(box_counts)) for _ in range(runs)]
    stop = threading.Event()
    with _cores_halved(), ThreadPoolExecutor(2) as pool:
        taught: tuple[Future[Any], ...] = (
            pool.submit(_teach, heads, head_lessons, plan.head_steps, job, "Learning to find objects", stop),
            pool.submit(_teach, refiners, refiner_lessons, plan.refiner_steps, job, "Learning their edges", stop),
        )
        try:
            wait(taught, return_when=FIRST_EXCEPTION)
        finally:
            stop.set()
    final, *blind = (
        DeepDetector(job.dataset.classes, backbone, cache.reducer, Network(head.to_onnx()), Network(refiner.to_onnx()))
        for head, refiner in zip(*[future.result() for future in taught], strict=True)
    )
    return Trained(final, blind, (plan.describe(),), {"deep": backbone}, cache.shared)


def _teach(
    networks: list[Net], lessons: Lessons[Net], steps: int, job: Job, stage: str, stop: threading.Event
) -> list[Net]:
    """Return the first network, taught on every image, and then one that is blind to each fold."""
    blind_steps = round(steps * BLIND_SHARE)
    total, done = steps + blind_steps * (len(networks) - 1), 0
    # Some CPUs run networks in bfloat16 on AVX2, where PyTorch has no kernels to train them in it.
    bfloat16 = has_bfloat16() and torch.backends.cpu.get_cpu_capability() == "AVX512"
    blind: list[Net] = []
    for run, network in enumerate(networks):
        held_out = np.isin(lessons.images, job.folds[run] if job.folds else [])
        loss = _loss(network, lessons, held_out, blind_steps, np.random.default_rng([job.seed, 2, run]))
        paces = cycle(blind_steps) + ([] if run else cycle(steps - blind_steps, _SECOND_PEAK))
        for step in descend(network, loss, paces, bfloat16):
            if stop.is_set():
                return []
            done += 1
            job.progress(stage, done, total)
            if step == blind_steps:
                blind.append(copy.deepcopy(network))
    return networks[:1] + blind[: len(job.folds)]


def _loss(
    network: Net, lessons: Lessons[Net], held_out: Bools, blind_steps: int, rng: np.random.Generator
) -> Callable[[int], torch.Tensor]:
    early = lessons.priorities * ~held_out
    late = lessons.priorities * np.where(held_out, _LATECOMER_WEIGHT, 1)
    if not early.any():  # the fold has every usable box, so its blind copy has nothing to learn from
        return lambda step: lessons.loss(network, late / late.sum(), rng) * (step >= blind_steps)
    return lambda step: lessons.loss(network, early / early.sum() if step < blind_steps else late / late.sum(), rng)


@contextmanager
def _cores_halved() -> Iterator[None]:
    """Networks this small keep the cores busier side by side than by sharing each operation."""
    before = torch.get_num_threads()
    torch.set_num_threads(max(1, min(cores() // 2, 4)))
    try:
        yield
    finally:
        torch.set_num_threads(before)
