"""From a PyTorch module to an ONNX graph."""

import io
import warnings
from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray


def export(module: torch.nn.Module, inputs: Mapping[str, tuple[NDArray[Any], dict[int, str]]]) -> bytes:
    """Trace the module on its `inputs`: for each name, an example and the names of the axes that may vary."""
    graph: Any = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter takes a tenth of a second, and its successor several seconds for each network.
        torch.onnx.export(
            module.cpu().eval(),
            tuple(torch.from_numpy(example) for example, _ in inputs.values()),
            graph,
            input_names=list(inputs),
            dynamic_axes={name: axes for name, (_, axes) in inputs.items()},
            opset_version=17,
            dynamo=False,
        )
    return bytes(graph.getvalue())
