"""Run ONNX graphs on the CPU with OpenVINO, in the best precision that the processor has."""

import sys
import threading
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from numpy.typing import NDArray

from scenewise.errors import InputError
from scenewise.parallel import is_worker, workers

_starting = threading.Lock()


@cache
def _core() -> Any:
    # Importing OpenVINO sends a usage event, unless its telemetry package cannot be imported.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino.Core()


def has_bfloat16() -> bool:
    """Return whether the processor computes in bfloat16 natively, which doubles its speed."""
    return bool(_core().get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name() == "bf16")


@dataclass(frozen=True, eq=False)
class Network:
    """An ONNX graph as a function from arrays to arrays. It compiles on first use, and threads may share it."""

    graph: bytes

    def __call__(self, *inputs: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        with _starting:
            local, is_first = self._local, not self._by_streams
            if not hasattr(local, "request"):
                local.request = self._compiled(workers() if is_worker() else 1).create_infer_request()
            if is_first:
                # OpenVINO's binding sets up static values on first use, and deadlocks if two threads get there at once.
                return tuple(local.request.infer(inputs).to_tuple())
        return tuple(local.request.infer(inputs).to_tuple())

    @cached_property
    def _local(self) -> threading.local:
        return threading.local()

    @cached_property
    def _by_streams(self) -> dict[int, Any]:
        return {}

    def _compiled(self, streams: int) -> Any:
        """A lone caller gets every core for its image; workers do better with a stream each."""
        if streams not in self._by_streams:
            settings = {
                "NUM_STREAMS": streams,
                "INFERENCE_PRECISION_HINT": "bf16" if has_bfloat16() else "f32",
                "ENABLE_CPU_PINNING": False,
            }
            try:
                self._by_streams[streams] = _core().compile_model(_core().read_model(self.graph), "CPU", settings)
            except RuntimeError as error:
                cause = str(error).strip().rpartition("\n")[2]
                raise InputError(f"OpenVINO cannot run one of the model's networks: {cause}") from error
        return self._by_streams[streams]
