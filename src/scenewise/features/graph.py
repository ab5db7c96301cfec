"""Writing ONNX graphs node by node."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, ValueInfoProto, helper, numpy_helper

OPSET = 17


class Graph:
    """Collects nodes. An operand is the name of an earlier result, or an array, which becomes a constant."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, operator: str, *operands: str | ArrayLike, name: str = "", **attributes: Any) -> str:
        inputs = [operand if isinstance(operand, str) else self._operand(np.asarray(operand)) for operand in operands]
        name = name or f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def constant(self, value: NDArray[Any], name: str = "") -> str:
        """Return the name of a constant that keeps the array's own type."""
        name = name or f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(value, name))
        return name

    def serialized(
        self,
        name: str,
        inputs: Sequence[ValueInfoProto],
        outputs: Sequence[ValueInfoProto],
        metadata: Mapping[str, str] | None = None,
    ) -> bytes:
        """Return the contents of an ONNX file."""
        graph = helper.make_graph(self.nodes, name, inputs, outputs, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=8)
        helper.set_model_props(model, dict(metadata or {}))
        return bytes(model.SerializeToString())

    def _operand(self, value: NDArray[Any]) -> str:
        if value.dtype.kind == "f" and value.ndim == 2:
            # Matrices are nearly all of the file. Half precision is still finer than the bfloat16 they mostly run in.
            return self("Cast", self.constant(value.astype(np.float16)), to=TensorProto.FLOAT)
        return self.constant(value.astype("f4" if value.dtype.kind == "f" else "i8"))
