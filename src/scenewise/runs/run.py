"""Steps applied to many images, in order and in flat memory, with each result kept until the run is finished."""

import os
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakSet

import numpy as np

from scenewise.device import chosen_device
from scenewise.errors import InputError
from scenewise.io.depth import chosen_bits
from scenewise.io.output import is_stream, new_folders, remove_empty, writing
from scenewise.io.video import split_frame_name
from scenewise.parallel import in_parallel, workers
from scenewise.progress import Progress, silent
from scenewise.runs.drafts import Drafts
from scenewise.runs.fingerprints import fingerprint, releases, stamp
from scenewise.runs.journal import Journal, Key, Record
from scenewise.runs.reel import Reel
from scenewise.runs.tasks import Batch, Failure, Order, Step, Task, failure, perform

if TYPE_CHECKING:
    from scenewise.runs.cluster import Cluster

# Quick images go in batches, since each handover between threads makes them queue for the interpreter.
_BATCH_SECONDS, _BATCH_BYTES = 0.05, 2**18
_BATCH_ITEMS = 32
_CLUSTER_FACTOR = 10  # a trip over the network costs more, so its batches are larger
_SECONDS, _PLACE = "seconds", "place"
_DOUBTS = 20


class _Entry(NamedTuple):
    task: Task
    key: Key
    order: Order | None = None
    outcome: Any = None
    size: int = 0
    in_video: Record | None = None


class Run:
    """What `long_run` yields. A plain `Run()` works on this machine's cores, and keeps nothing.

    `resumed` says whether any result has come from a run that was stopped.
    """

    def __init__(
        self, journal: Journal | None = None, drafts: Drafts | None = None, cluster: "Cluster | None" = None
    ) -> None:
        self._journal, self._drafts, self._cluster = journal, drafts, cluster
        self._open: WeakSet[Generator[_Entry, None, None]] = WeakSet()
        self._jobs: dict[int, Key] = {}
        self.keeps_work, self.resumed = journal is not None, False

    def each(
        self,
        step: Step,
        job: object,
        tasks: Iterable[Task],
        count: int,
        stage: str = "",
        progress: Progress = silent,
        *,
        here: bool = False,
        holds: Callable[[Task, Record], bool] = lambda task, record: True,
    ) -> Iterator[tuple[Task, Any]]:
        """Yield each of `count` tasks, with its item's `seconds` if a video was read, and its result or `Failure`.

        To be kept, a result is a `Record` that depends only on the step's name, the job, the task and its file. It is
        used again if it still `holds`. Failures are tried again. `here` keeps the work off the cluster.
        """
        entries = self._entries(step, job, tasks, holds)
        done = self._done(step, job, entries, count, None if here else self._cluster)
        self._open.update((entries, done))
        return _reported(_doubted(done), count, stage, progress)

    def once(self, job: object, facts: object, make: Callable[[], Record]) -> Record:
        """Return a record that depends only on the job and the facts, and make it only if it was not kept."""
        key = partial(self._key, self._job_key(job), facts)
        if self._journal and (record := self._journal.get(key)) is not None:
            return record
        record = make()
        if self._journal:
            self._journal.put(key, record)
        return record

    def staged(self, path: str | os.PathLike[str]) -> AbstractContextManager[str | os.PathLike[str]]:
        """Yield where to write an output, so that not even a killed run leaves a draft of it for long."""
        return self._drafts.staged(path) if self._drafts and not is_stream(path) else nullcontext(path)

    def close(self) -> None:
        """Stop the work that is under way."""
        for generator in list(self._open):
            generator.close()

    def _entries(
        self, step: Step, job: object, tasks: Iterable[Task], holds: Callable[[Task, Record], bool]
    ) -> Generator[_Entry, None, None]:
        job_key = self._job_key(job)
        with closing(Reel()) as reel:
            for task in tasks:
                item = task.item
                frame = split_frame_name(item.location) if task.reads else None
                state = stamp(frame[0] if frame else item.location) if task.reads else (0,)
                key = partial(self._key, job_key, (step.__name__, item.name, item.location, state, task.facts))
                if task.fault:
                    yield _Entry(task, key, outcome=Failure(task.fault))
                elif self._journal and (record := self._journal.get(key)) is not None and holds(task, record):
                    if frame:
                        task = task._replace(item=item.at(float(record.pop(_SECONDS))))
                        reel.passed(Path(frame[0]), record.pop(_PLACE))
                    yield _Entry(task, key, outcome=record)
                elif frame:
                    yield _decoded(task, key, reel, Path(frame[0]), frame[1], self.keeps_work)
                else:
                    yield _Entry(task, key, Order(task), size=state[0])

    def _done(
        self, step: Step, job: object, entries: Iterable[_Entry], count: int, cluster: "Cluster | None"
    ) -> Generator[_Entry, None, None]:
        """Yield the entries with their outcomes. Only those that were worked on keep an `order`."""
        factor, most = _CLUSTER_FACTOR if cluster else 1, 1
        under_way: deque[list[_Entry]] = deque()

        def batches() -> Iterator[list[Order]]:
            for group in _groups(entries, lambda: most, factor * _BATCH_BYTES):
                under_way.append(group)
                yield [entry.order for entry in group if entry.order]

        work: Callable[[list[Order]], Batch] = partial(perform, step, job)
        if cluster:
            answers = cluster.perform_all(step, job, batches())
        else:  # a lone image gets every core
            answers = map(work, batches()) if count < workers() else in_parallel(work, batches())
        for outcomes, slowest in answers:
            if any(not isinstance(outcome, Failure) for outcome in outcomes):
                most = max(1, min(2 * most, int(factor * _BATCH_SECONDS / (slowest + 1e-6)), _BATCH_ITEMS))
            fresh = iter(outcomes)
            group = [entry._replace(outcome=next(fresh)) if entry.order else entry for entry in under_way.popleft()]
            for entry in group:
                self._keep(entry)
            yield from group

    def _keep(self, entry: _Entry) -> None:
        if not self._journal or isinstance(entry.outcome, Failure):
            return
        if not entry.order:
            self.resumed = True
            return
        self._journal.put(entry.key, entry.outcome | (entry.in_video or {}))

    def _job_key(self, job: object) -> Key:
        return self._jobs.setdefault(
            id(job), cache(lambda: fingerprint((releases(), chosen_bits(), chosen_device(), job)))
        )

    @staticmethod
    def _key(job_key: Key, facts: object) -> bytes:
        return fingerprint((job_key(), facts))[:16]


@contextmanager
def long_run(output: str | os.PathLike[str], scheduler: str | None = None) -> Iterator[Run]:
    """Yield a run that keeps its work in a hidden journal beside `output`, until the block ends well.

    Given the address of a dask.distributed `scheduler`, its workers do the work.
    """
    target = Path(os.path.realpath(output))
    with ExitStack() as stack:
        journal = drafts = cluster = None
        if not is_stream(output):
            name = f".scenewise-{fingerprint(target.name).hex()[:16]}"
            journal = stack.enter_context(_journal(target.with_name(f"{name}.journal"), output))
            drafts = Drafts(f"{name}.part", journal)
            stack.callback(drafts.clear)
        if scheduler is not None:
            from scenewise.runs.cluster import connected

            cluster = stack.enter_context(connected(scheduler, str(target if journal else os.getpid())))
        yield stack.enter_context(closing(Run(journal, drafts, cluster)))


@contextmanager
def _journal(path: Path, output: str | os.PathLike[str]) -> Iterator[Journal]:
    with writing(output):
        made = new_folders(path)
        path.parent.mkdir(parents=True, exist_ok=True)
    journal = Journal(path, output)
    try:
        yield journal
    except BaseException:
        try:
            with suppress(InputError):  # the disk may be full
                journal.save()
        finally:
            journal.close(keep=journal.holds_work)
        remove_empty(made)
        raise
    journal.close(keep=False)


def _decoded(task: Task, key: Key, reel: Reel, video: Path, number: int, is_kept: bool) -> _Entry:
    try:
        frame = reel.frame(video, number)
    except Exception as error:
        named = isinstance(error, InputError)
        return _Entry(task, key, outcome=Failure(str(error)) if named else failure(task.item, error))
    task = task._replace(item=task.item.at(frame.seconds))
    in_video = {_SECONDS: np.array(frame.seconds), _PLACE: reel.place()} if is_kept else None
    return _Entry(task, key, Order(task, frame.pixels), size=frame.pixels.nbytes, in_video=in_video)


def _groups(entries: Iterable[_Entry], most: Callable[[], int], full: int) -> Iterator[list[_Entry]]:
    """Yield runs of entries with at `most` so many orders, which end early once they hold `full` bytes."""
    group: list[_Entry] = []
    orders = size = 0
    for entry in entries:
        group.append(entry)
        orders, size = orders + bool(entry.order), size + entry.size
        if orders >= most() or size >= full or len(group) >= _BATCH_ITEMS:
            yield group
            group, orders, size = [], 0, 0
    if group:
        yield group


def _doubted(entries: Iterable[_Entry]) -> Iterator[_Entry]:
    """An error that the work meets on image after image, and never gets past, is the model's and ends the run."""
    doubts, has_worked = Counter[str](), False
    for entry in entries:
        if not isinstance(entry.outcome, Failure):
            has_worked = True
        elif (doubt := entry.outcome.doubt) and not has_worked:
            doubts[doubt] += 1
            if doubts[doubt] == _DOUBTS:
                raise InputError(doubt)
        yield entry
    if doubts and not has_worked:
        raise InputError(next(iter(doubts)))


def _reported(entries: Iterable[_Entry], count: int, stage: str, progress: Progress) -> Iterator[tuple[Task, Any]]:
    """Report from the first new result on, so that those that were kept do not count towards the rate."""
    working = False
    for done, entry in enumerate(entries, 1):
        working = working or (entry.order is not None and not isinstance(entry.outcome, Failure))
        if working or done == count:
            progress(stage, done, count)
        yield entry.task, entry.outcome
