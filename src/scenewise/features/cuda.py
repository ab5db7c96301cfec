"""Running a stored graph on an NVIDIA GPU, which OpenVINO cannot do, with ONNX Runtime."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from numpy.typing import NDArray

from scenewise.errors import InputError

_PROVIDER = "CUDAExecutionProvider"
_ADVICE = 'the device cuda needs an NVIDIA GPU, its driver, and `pip install ".[cuda]"` in the clone of scenewise'


def on_gpu(graph: bytes) -> Callable[[Sequence[NDArray[Any]]], tuple[NDArray[Any], ...]]:
    """Return the graph as a function that threads may share. It never falls back to the CPU in silence."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import onnxruntime
    except ImportError as error:
        raise InputError(_ADVICE) from error
    if _PROVIDER not in onnxruntime.get_available_providers():
        raise InputError(_ADVICE)
    onnxruntime.preload_dlls()  # PyTorch's copies of CUDA and cuDNN
    with _explained():  # with no GPU or driver, the provider is still listed, and fails here
        session = onnxruntime.InferenceSession(graph, providers=[_PROVIDER], enable_fallback=False)
    if _PROVIDER not in session.get_providers():
        raise InputError(_ADVICE)
    names = [one.name for one in session.get_inputs()]

    def run(inputs: Sequence[NDArray[Any]]) -> tuple[NDArray[Any], ...]:
        with _explained():
            return tuple(session.run(None, dict(zip(names, inputs, strict=True))))

    return run


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the binding's own exceptions share no narrower class
        cause = " ".join(str(error).split())
        raise InputError(f"ONNX Runtime cannot run one of the model's networks on an NVIDIA GPU: {cause}") from error
