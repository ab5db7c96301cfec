"""What the papers' experiments share: results that are kept between runs, paired intervals, and table rows."""

import pickle
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import numpy as np

import scenewise as sw

DRAWS = 2000

T = TypeVar("T")


def kept(cache: Path | None, name: str, make: Callable[[], T]) -> T:
    """Return what `make` returns, or what it returned in an earlier run. A name ending in .scenewise is a model's."""
    is_model = name.endswith(".scenewise")
    if cache and (cache / name).exists():
        return sw.load(cache / name) if is_model else pickle.loads((cache / name).read_bytes())
    started = time.process_time()
    made = make()
    print(f"{name}: {time.process_time() - started:.0f} s of CPU", file=sys.stderr, flush=True)
    if cache:
        cache.mkdir(parents=True, exist_ok=True)
        if is_model:
            made.save(cache / name)
        else:
            (cache / name).write_bytes(pickle.dumps(made))
    return made


def resampled(count: int) -> np.ndarray:
    """Return all the positions, then `DRAWS` resamples of them. They never vary, so that all systems are paired."""
    return np.vstack([np.arange(count), np.random.default_rng(0).integers(count, size=(DRAWS, count))])


def with_interval(values: np.ndarray, form: str) -> str:
    """Return a figure and its 95% interval, from its value on each row of `resampled`."""
    return "{} ({}, {})".format(
        *(format(value, form) for value in (values[0], *np.percentile(values[1:], [2.5, 97.5])))
    )


def print_table(title: str, header: list[str], rows: Iterable[list[str]]) -> None:
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(row), "|", flush=True)
