"""Teaching small networks side by side, each with copies that are blind to the folds.

The first fold costs nothing extra. Its images are kept out of a first, long cycle of the learning rate, after which a
copy of the network is put aside, and join in for a second, short one. Both copies thus end settled, and score alike.
"""

import copy
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

import numpy as np
import torch

from scenewise.arrays import Bools, Floats, Ints
from scenewise.detect.base import Job
from scenewise.detect.deep.head import Head
from scenewise.detect.deep.refiner import Refiner
from scenewise.features.runtime import Network
from scenewise.learn.descent import cycle, descend, trains_in_bfloat16
from scenewise.parallel import cores

Net = TypeVar("Net", Head, Refiner)
Pupil = TypeVar("Pupil", contravariant=True)

LATECOMER_WEIGHT = 2.0
_BLIND_SHARE = 0.7  # of the schedule, which passes before the held-out images join in
_SECOND_PEAK = 0.5


class Lessons(Protocol[Pupil]):
    """Items to learn from: for each, the position of its image, and how often it should be drawn."""

    images: Ints
    priorities: Floats

    def loss(self, network: Pupil, chances: Floats, rng: np.random.Generator, /) -> torch.Tensor: ...


def side_by_side(*courses: Callable[[threading.Event], Any]) -> list[Any]:
    """Run one course or two, each on half of the cores. They are to end early once the event is set."""
    stop = threading.Event()
    with _cores_halved(), ThreadPoolExecutor(len(courses)) as pool:
        futures = [pool.submit(course, stop) for course in courses]
        try:
            wait(futures, return_when=FIRST_EXCEPTION)
        finally:
            stop.set()
    return [future.result() for future in futures]


def teach(
    networks: list[Net], lessons: Lessons[Net], steps: int, job: Job, stage: str, stop: threading.Event
) -> list[Net]:
    """Return the first network, taught on every image, and then one that is blind to each fold."""
    blind_steps = round(steps * _BLIND_SHARE)
    total, done = steps + blind_steps * (len(networks) - 1), 0
    blind: list[Net] = []
    for run, network in enumerate(networks):
        held_out = np.isin(lessons.images, job.folds[run] if job.folds else [])
        loss = _loss(network, lessons, held_out, blind_steps, np.random.default_rng([job.seed, 2, run]))
        paces = cycle(blind_steps) + ([] if run else cycle(steps - blind_steps, _SECOND_PEAK))
        for step in descend(network, loss, paces, trains_in_bfloat16()):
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
    late = lessons.priorities * np.where(held_out, LATECOMER_WEIGHT, 1)
    late /= late.sum()
    if not early.any():  # the fold has every usable box, so its blind copy has nothing to learn from
        return lambda step: lessons.loss(network, late, rng) * (step >= blind_steps)
    early /= early.sum()
    return lambda step: lessons.loss(network, early if step < blind_steps else late, rng)


@contextmanager
def _cores_halved() -> Iterator[None]:
    """Networks this small keep the cores busier side by side than by sharing each operation."""
    before = torch.get_num_threads()
    torch.set_num_threads(max(1, min(cores() // 2, 4)))
    try:
        yield
    finally:
        torch.set_num_threads(before)


def as_networks(taught: Sequence[Head | Refiner]) -> list[Network]:
    return [Network(network.to_onnx()) for network in taught]
