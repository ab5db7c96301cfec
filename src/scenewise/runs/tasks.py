"""The work on one image, wherever it runs. What goes wrong there stays there."""

import os
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from scenewise.arrays import Pixels
from scenewise.errors import InputError
from scenewise.io.clips import Item
from scenewise.io.images import load_image
from scenewise.parallel import Turns

_NO_MEMORY = "there is not enough memory for it"
_turns = Turns()


class Task(NamedTuple):
    """An item, and the `facts` other than its pixels that its result depends on. With a `fault` it is not tried."""

    item: Item
    facts: Any = None
    reads: bool = True
    fault: str = ""


@dataclass(frozen=True)
class Failure:
    """Why an image has no result. The message names it. A `doubt` is an error that may be about the model instead."""

    message: str
    doubt: str = ""


class RunError(InputError):
    """What a step raises to end the run, as when the disk is full."""


Step: TypeAlias = Callable[[Any, Task, Any], Any]
"""From the job, which holds the model and its settings, a task and its pixels or None, to a result or a `Failure`."""


class Order(NamedTuple):
    """A task with its decoded frame, or its file's bytes. With neither, the file is read where the work is done."""

    task: Task
    content: Pixels | bytes | None = None


class Batch(NamedTuple):
    """A result or a `Failure` for each order, and the seconds that the slowest took."""

    outcomes: list[Any]
    slowest: float


def perform(step: Step, job: object, orders: Sequence[Order]) -> Batch:
    outcomes, slowest = [], 0.0
    for order in orders:
        started = time.perf_counter()
        with _turns.shared():
            outcome = _outcome(step, job, order)
        if isinstance(outcome, Failure) and outcome.message.endswith(_NO_MEMORY):
            with _turns.alone():  # another image may have been the large one
                outcome = _outcome(step, job, order)
        outcomes.append(outcome)
        slowest = max(slowest, time.perf_counter() - started)
    return Batch(outcomes, slowest)


def failure(item: Item, error: Exception) -> Failure:
    """Return the failure for an error that does not name the item."""
    if isinstance(error, MemoryError) or isinstance(error.__cause__, MemoryError):
        return Failure(f"{item.path}: {_NO_MEMORY}")
    if isinstance(error, InputError):
        return Failure(f"{item.path}: {error}", doubt=str(error))
    return Failure(f"{item.path}: the work on it failed with {type(error).__name__}: {error}")


def _outcome(step: Step, job: object, order: Order) -> Any:
    try:
        return _attempt(step, job, order)
    except RunError:
        raise
    except Exception as error:
        return failure(order.task.item, error)


def _attempt(step: Step, job: object, order: Order) -> Any:
    task, pixels = order
    try:
        if isinstance(pixels, bytes):
            pixels = _load_sent(pixels, task.item.path)
        elif pixels is None and task.reads:
            pixels = load_image(task.item.path)
    except InputError as error:
        return Failure(str(error))
    return step(job, task, pixels)


def _load_sent(content: bytes, path: Path) -> Pixels:
    """Go through a file, so that the pixels and the messages are those of a run at home."""
    with tempfile.TemporaryDirectory() as folder:
        (copy := Path(folder, path.name)).write_bytes(content)
        try:
            return load_image(copy)
        except InputError as error:
            raise InputError(str(error).replace(os.fspath(copy), os.fspath(path))) from error
