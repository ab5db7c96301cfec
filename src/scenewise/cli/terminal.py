"""Messages and progress bars, all on standard error."""

import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from scenewise.io.names import counted
from scenewise.progress import Progress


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
def progress_bars() -> Iterator[Progress]:
    """Yield a `Progress` that shows a bar for each stage, or in a log one line as each stage starts."""
    console = Console(stderr=True)
    columns = (bars.TextColumn("{task.description}"), bars.BarColumn(), bars.TaskProgressColumn())
    timer = bars.TimeRemainingColumn(elapsed_when_finished=True)
    tasks: dict[str, bars.TaskID] = {}
    lock = threading.Lock()
    with bars.Progress(
        *columns, timer, console=console, refresh_per_second=4, disable=not console.is_terminal
    ) as display:

        def report(stage: str, done: int, total: int) -> None:
            with lock:
                if stage not in tasks:
                    tasks[stage] = display.add_task(stage, total=total)
                    if display.disable:
                        tell([f"{stage}..."])
            display.update(tasks[stage], completed=done)

        yield report
