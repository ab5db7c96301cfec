"""A run's work on a dask.distributed cluster. Workers get the job once and then the images, and need no files."""

import dataclasses
import io
import pickle
import platform
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from scenewise.errors import InputError
from scenewise.io.depth import chosen_bits, set_bits
from scenewise.parallel import Turns, as_worker
from scenewise.runs.fingerprints import fingerprint, releases
from scenewise.runs.tasks import Batch, Failure, Order, Step, perform

try:
    from distributed import Client, KilledWorker, WorkerPlugin, get_worker
except ImportError as missing:
    raise InputError('--scheduler needs Dask; run `pip install ".[dask]"` in the clone of scenewise') from missing

_LARGEST_FILE = 2**30  # past this, it is read here rather than sent
_NEEDS = "every worker needs the same release of scenewise"
_depth = Turns()


class _Job(WorkerPlugin):
    """The scheduler hands this to each worker, also to one that joins or restarts later."""

    def __init__(self, packed: bytes) -> None:
        self.packed, self.release, self.bits = packed, releases()["scenewise"], chosen_bits()

    def setup(self, worker: object) -> None:
        own = releases()["scenewise"]
        self.fault = "" if own == self.release else f"{_NEEDS}, {self.release}, but one has {own}"
        self.job, self.packed = None if self.fault else pickle.loads(self.packed), b""


class _Packer(pickle.Pickler):
    """Send a model's fields, as its file holds them, and not what it has compiled since."""

    def reducer_override(self, node: Any) -> Any:
        if isinstance(node, type) or not dataclasses.is_dataclass(node) or "__reduce__" in vars(type(node)):
            return NotImplemented
        kind: Any = type(node)
        return partial(kind, **{field.name: getattr(node, field.name) for field in dataclasses.fields(node)}), ()


class Cluster:
    """A connection. Its jobs are named after the run's `owner`, so a run that goes on replaces a killed one's."""

    def __init__(self, client: Any, owner: str) -> None:
        self._client, self._owner = client, fingerprint((platform.node(), owner)).hex()[:16]
        self._jobs: dict[int, str] = {}

    def perform_all(self, step: Step, job: object, batches: Iterable[list[Order]]) -> Iterator[Batch]:
        """Yield the batches' outcomes in order, with two under way for each of the cluster's threads."""
        pending: deque[tuple[list[Order], Any]] = deque()
        ahead = 0
        for number, orders in enumerate(batches):
            with _reaching():
                if number % 16 == 0:
                    ahead = 2 * max(2, sum(self._client.nthreads().values()))
                pending.append((orders, self._submit(step, job, orders)))
            while len(pending) > ahead:
                yield self._answer(step, job, *pending.popleft())
        while pending:
            yield self._answer(step, job, *pending.popleft())

    def withdraw(self) -> None:
        for name in self._jobs.values():
            with suppress(Exception):  # the scheduler may be gone, and the results stand without it
                self._client.unregister_worker_plugin(name)

    def _submit(self, step: Step, job: object, orders: list[Order]) -> Any:
        if not orders:
            return None
        if id(job) not in self._jobs:
            _Packer(packed := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(job)
            self._jobs[id(job)] = f"scenewise-{self._owner}-{len(self._jobs)}"
            try:
                self._client.register_plugin(_Job(packed.getvalue()), name=self._jobs[id(job)])
            except ImportError as error:
                raise InputError(f"{_NEEDS}, and so does the scheduler: {error}") from error
        try:
            sent = [_with_content(order) for order in orders]
        except OSError:
            return None
        # Bound beforehand, since Dask would search plain arguments for tasks of its own.
        return self._client.submit(partial(_perform, self._jobs[id(job)], step, sent), pure=False)

    def _answer(self, step: Step, job: object, orders: list[Order], future: Any) -> Batch:
        """With no future, the work is done here, which also gives a file that cannot be read its usual message."""
        if future is None:
            with as_worker():
                return perform(step, job, orders)
        with _reaching():
            with suppress(KilledWorker):  # Dask has tried several workers, and blames all that each one held
                batch: Batch = future.result()
                return batch
            return Batch([self._alone(step, job, order) for order in orders], float("inf"))

    def _alone(self, step: Step, job: object, order: Order) -> Any:
        future = self._submit(step, job, [order])
        try:
            return (future.result() if future else self._answer(step, job, [order], None)).outcomes[0]
        except KilledWorker:
            return Failure(f"{order.task.item.path}: every worker that took it died, perhaps for lack of memory")


@contextmanager
def connected(address: str, owner: str) -> Iterator[Cluster]:
    """Yield the cluster whose scheduler is at the address, and leave nothing on it."""
    if not address.strip():
        raise InputError("--scheduler takes an address, such as tcp://host:8786")
    try:
        client: Any = Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address!r}: {error}") from error
    cluster = Cluster(client, owner)
    try:
        yield cluster
    finally:
        cluster.withdraw()
        client.close()


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except (CancelledError, OSError) as error:
        raise InputError("the connection to the cluster was lost; the same command goes on from here") from error


def _with_content(order: Order) -> Order:
    if order.content is not None or not order.task.reads:
        return order
    if (path := order.task.item.path).stat().st_size > _LARGEST_FILE:
        raise OSError(path)
    return order._replace(content=path.read_bytes())


def _perform(name: str, step: Step, orders: list[Order]) -> Batch:
    sent: Any = get_worker().plugins[name]
    if sent.fault:
        raise InputError(sent.fault)
    while True:  # the depth is one setting for a whole process, which may serve several runs
        with _depth.shared(), as_worker():
            if chosen_bits() == sent.bits:
                return perform(step, sent.job, orders)
        with _depth.alone():
            set_bits(sent.bits)
