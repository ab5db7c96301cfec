"""Keeping every core busy with threads. The heavy work (decoding, networks, kernels) releases the interpreter."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORKER = "scenewise-worker"
_guest = threading.local()
_lock = threading.RLock()
_limits: list[Any] = []  # a stack, so that whichever pool ends last restores the first setting
_MOST_WORKERS = 8  # each holds a decoded image and a network's activations


def cores() -> int:
    """Return how many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def workers() -> int:
    """Return how many items `in_parallel` works on at once."""
    return min(cores(), _MOST_WORKERS)


def is_worker() -> bool:
    """Return whether the caller runs under `in_parallel`, and so has only its share of the cores."""
    return threading.current_thread().name.startswith(_WORKER) or getattr(_guest, "works", False)


@contextmanager
def as_worker() -> Iterator[None]:
    """Let a thread of another program's pool compute as those of `in_parallel` do."""
    _guest.works = True
    try:
        with lean_blas():
            yield
    finally:
        _guest.works = False


class Turns:
    """Threads work side by side, until one needs the others to stand back."""

    def __init__(self) -> None:
        self._door, self._changed, self._inside = threading.Lock(), threading.Condition(), 0

    @contextmanager
    def shared(self) -> Iterator[None]:
        with self._door, self._changed:
            self._inside += 1
        try:
            yield
        finally:
            with self._changed:
                self._inside -= 1
                self._changed.notify()

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._door:
            with self._changed:
                self._changed.wait_for(lambda: not self._inside)
            yield


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
    """Yield `function(item)` in order, working only a few items ahead, so that memory stays flat."""
    pool = ThreadPoolExecutor(workers(), _WORKER)
    pending: deque[Future[Result]] = deque()
    with lean_blas():
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > 2 * workers():
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def lean_blas() -> Iterator[None]:
    """Keep NumPy's matrix products on their caller's thread: beside other busy threads, its own would only spin."""
    with _lock:
        _limits.append(_libraries().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            _limits.pop().restore_original_limits()


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()
