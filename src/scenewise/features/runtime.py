"""Run ONNX graphs on the CPU with OpenVINO, in the best precision that the processor has, unless a GPU is chosen."""

import io
import platform
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenewise.cache import entry, keep
from scenewise.device import chosen_device
from scenewise.errors import InputError
from scenewise.features.cuda import on_gpu
from scenewise.parallel import is_worker, workers

Shapes = tuple[tuple[int, ...], ...]

_starting = threading.Lock()
_trainings: list[None] = []


@contextmanager
def one_off_networks() -> Iterator[None]:
    """Keep none of the networks that are compiled meanwhile. Those of a training are large, and never come again."""
    _trainings.append(None)
    try:
        yield
    finally:
        _trainings.pop()


@cache
def _openvino() -> Any:
    # Importing OpenVINO sends a usage event, unless its telemetry package cannot be imported.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino.frontend

    return openvino


@cache
def _core() -> Any:
    return _openvino().Core()


@cache
def _frontends() -> Any:
    return _openvino().frontend.FrontEndManager()


def has_bfloat16() -> bool:
    """Return whether the processor computes in bfloat16 natively, which doubles its speed."""
    return bool(_core().get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name() == "bf16")


@dataclass(frozen=True, eq=False)
class Network:
    """An ONNX graph as a function from arrays to arrays. It compiles on first use, and threads may share it."""

    graph: bytes

    def __call__(self, *inputs: NDArray[Any], fixed: bool = False) -> tuple[NDArray[Any], ...]:
        """If it is `fixed`, it compiles anew for each shape of input, which makes a small network a fifth faster."""
        if chosen_device() == "cuda":
            return self._on_gpu(inputs)
        shapes = tuple(one.shape for one in inputs) if fixed else ()
        with _explained():
            with _starting:
                requests, is_first = vars(self._local), not self._variants
                if (key := str(shapes)) not in requests:
                    requests[key] = self._compiled(workers() if is_worker() else 1, shapes).create_infer_request()
                infer = partial(requests[key].infer, inputs, share_inputs=True)
                if is_first:
                    # OpenVINO's binding sets up static values on first use, and deadlocks if two threads do at once.
                    return tuple(infer().to_tuple())
            return tuple(infer().to_tuple())

    @cached_property
    def _on_gpu(self) -> Callable[[Sequence[NDArray[Any]]], tuple[NDArray[Any], ...]]:
        return on_gpu(self.graph)

    @cached_property
    def _local(self) -> threading.local:
        return threading.local()

    @cached_property
    def _variants(self) -> dict[tuple[int, Shapes], Any]:
        return {}

    def _compiled(self, streams: int, shapes: Shapes) -> Any:
        """A lone caller gets every core for its image; workers do better with a stream each."""
        if (streams, shapes) not in self._variants:
            settings = {
                "NUM_STREAMS": streams,
                "INFERENCE_PRECISION_HINT": "bf16" if has_bfloat16() else "f32",
                "ENABLE_CPU_PINNING": False,
            }
            self._variants[streams, shapes] = _compile(self.graph, shapes, "CPU", settings)
        return self._variants[streams, shapes][0]


def _compile(graph: bytes, shapes: Shapes, device: str, settings: dict[str, Any]) -> tuple[Any, Any]:
    """Return the compiled graph, from an earlier run if one kept it, and the memory that it needs to stay."""
    machine = [_core().get_property(device, name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
    path = entry("networks", graph, shapes, settings, device, machine, platform.machine(), _openvino().__version__)
    with suppress(OSError, ValueError, RuntimeError):
        kept = _openvino().Tensor(np.memmap(path, np.uint8, "c"), shared_memory=True)
        return _core().import_model(kept, device, settings), kept
    reader = _frontends().load_by_framework("onnx")  # `read_model` would guess the format from the bytes
    model = reader.convert(reader.load(io.BytesIO(graph)))
    if shapes:
        model.reshape({position: list(shape) for position, shape in enumerate(shapes)})
    compiled = _core().compile_model(model, device, settings)
    if not _trainings:
        with suppress(RuntimeError):
            keep(path, compiled.export_model().getbuffer())
    return compiled, None


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the binding's own exceptions share no narrower class
        cause = str(error).strip().rpartition("\n")[2]
        raise InputError(f"OpenVINO cannot run one of the model's networks: {cause}") from error
