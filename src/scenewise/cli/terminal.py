"""Messages and progress bars, all on standard error."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING

from scenewise.io.names import counted
from scenewise.progress import Pace, Progress

if TYPE_CHECKING:
    from rich import progress as bars

    from scenewise.runs.run import Run

_LOG_EVERY = 30.0  # seconds


def printable(text: str) -> str:
    """Return text from a user's files with control characters spelled out, so that it cannot steer a terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def tell(messages: Iterable[str], prefix: str = "") -> None:
    for message in messages:
        print(prefix + printable(message), file=sys.stderr)


def tell_strange(names: Sequence[str]) -> None:
    if names:
        tell([counted("scenes unlike those of training, which got no context", sorted(names))], "note: ")


def status_after(skipped: Sequence[str]) -> int:
    """Name each file that was left out, and return the exit status."""
    tell(skipped, "skipped: ")
    return 1 if skipped else 0


@contextmanager
def resumable(output: str, scheduler: str | None) -> Iterator["Run"]:
    """Yield a `long_run`, and say when it has been stopped or has gone on."""
    from scenewise.runs.run import long_run

    with long_run(output, scheduler) as run:
        try:
            yield run
        except KeyboardInterrupt:
            tell(["Stopped." + " The same command goes on from here." * run.keeps_work])
            raise
    if run.resumed:
        tell(["this went on from a run that had been stopped"], "note: ")


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Yield a `Progress` that shows a bar for each stage. A log gets a line at its start, and each half minute."""
    on_screen = sys.stderr.isatty()
    paces: dict[str, Pace] = {}
    shown: dict[str, float] = {}
    tasks: dict[str, bars.TaskID] = {}
    lock = threading.Lock()

    @cache
    def display() -> "bars.Progress":
        from rich import progress as bars
        from rich.console import Console

        columns = ("{task.description}", bars.BarColumn(), bars.MofNCompleteColumn(), "{task.fields[pace]}")
        return stack.enter_context(bars.Progress(*columns, console=Console(stderr=True), refresh_per_second=4))

    def report(stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        with lock:
            if stage not in paces:
                paces[stage], shown[stage] = Pace(now, done), now
                if not on_screen:
                    tell([f"{stage}..."])
            if not on_screen:
                pace = paces[stage].words(now, done, total)
                if now - shown[stage] >= _LOG_EVERY:
                    shown[stage] = now
                    tell([f"{stage}: " + ", ".join(filter(None, [f"{done:,} of {total:,}", pace]))])
            elif stage in tasks or done < total:  # what is over at once needs no bar
                if stage not in tasks:
                    tasks[stage] = display().add_task(stage, total=total, completed=done, pace="")
                display().update(tasks[stage], completed=done, pace=paces[stage].words(now, done, total))

    with ExitStack() as stack:
        yield report
