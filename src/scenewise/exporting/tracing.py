"""Arithmetic that writes ONNX nodes in place of computing, so that a graph reads like the NumPy that it mirrors."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper

from scenewise.errors import InputError
from scenewise.features.graph import OPSET, Graph

Operand: TypeAlias = "Value | ArrayLike"
_END = 2**62


def _binary(operator: str, dtype: DTypeLike | None = None, swap: bool = False) -> Callable[["Value", Operand], "Value"]:
    def method(self: "Value", other: Operand) -> "Value":
        pair = (self, self.op.constant(other, self.dtype))
        return self.op(operator, *(pair[::-1] if swap else pair), dtype=dtype)

    return method


def _unary(operator: str) -> Callable[["Value"], "Value"]:
    return lambda self: self.op(operator, self)


@dataclass(frozen=True, eq=False)
class Value:
    """A result in the graph that `op` is writing. A plain number or array beside it takes its `dtype`."""

    op: "Tracer"
    name: str
    dtype: np.dtype[Any]

    __array_ufunc__ = None  # so that an array on the left leaves the arithmetic to this class
    __add__, __radd__ = _binary("Add"), _binary("Add", swap=True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", swap=True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", swap=True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", swap=True)
    __matmul__, __rmatmul__ = _binary("MatMul"), _binary("MatMul", swap=True)
    __lt__, __gt__, __ge__ = _binary("Less", bool), _binary("Greater", bool), _binary("GreaterOrEqual", bool)
    __pow__, __and__, __or__ = _binary("Pow"), _binary("And"), _binary("Or")
    __neg__, __invert__, __abs__ = _unary("Neg"), _unary("Not"), _unary("Abs")
    equals, at_least, at_most = _binary("Equal", bool), _binary("Max"), _binary("Min")
    exp, log, sqrt = _unary("Exp"), _unary("Log"), _unary("Sqrt")
    floor, ceil, round = _unary("Floor"), _unary("Ceil"), _unary("Round")

    def __getitem__(self, index: Any) -> "Value":
        """Index one axis after another, by None, a slice, positions or a mask. A slice's ends may be values."""
        result, axis = self, 0
        for part in index if isinstance(index, tuple) else (index,):
            if part is None:
                result = self.op("Unsqueeze", result, [axis])
            elif isinstance(part, Value) and part.dtype == bool:
                result = self.op("Compress", result, part, axis=axis)
            elif not isinstance(part, slice):
                result = self.op("Gather", result, part, axis=axis)
            elif part != slice(None):
                ends = (part.start or 0, _END if part.stop is None else part.stop)
                result = self.op("Slice", result, *(self.op.integers(end) for end in ends), [axis])
            axis += not isinstance(part, int)
        return result

    def __iter__(self) -> Iterator["Value"]:
        raise TypeError("a value's length is not known until the graph runs")

    def astype(self, dtype: DTypeLike) -> "Value":
        return self.op("Cast", self, dtype=dtype, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def length(self, axis: int = 0) -> "Value":
        return self.op("Shape", self, dtype=np.int64)[axis]

    def reshape(self, *shape: "Value | int") -> "Value":
        return self.op("Reshape", self, self.op.integers(*shape))

    def transpose(self, *axes: int) -> "Value":
        return self.op("Transpose", self, perm=axes)

    def clip(self, low: Operand, high: Operand) -> "Value":
        return self.at_least(low).at_most(high)

    def square(self) -> "Value":
        return self * self

    def expit(self) -> "Value":
        """Runtimes approximate Sigmoid, too coarsely to keep very small scores in order."""
        return 1 / (1 + (-self).exp())

    def log_expit(self) -> "Value":
        return -self.op("Softplus", -self)

    def sum(self, axis: int) -> "Value":
        return self.op("ReduceSum", self, [axis], keepdims=0)

    def max(self, axis: int) -> "Value":
        return self.op("ReduceMax", self, axes=[axis], keepdims=0)

    def argmax(self, axis: int) -> "Value":
        return self.op("ArgMax", self, dtype=np.int64, axis=axis, keepdims=0)

    def any(self, axis: int) -> "Value":
        return self.astype(np.float32).max(axis) > 0


class Tracer:
    """Writes a graph. Calling it adds an operator, whose result has the type of its first operand unless told."""

    def __init__(self) -> None:
        self.graph = Graph()
        self._names = (f"v{number}" for number in count())

    def __call__(self, operator: str, *operands: Operand, dtype: DTypeLike | None = None, **attributes: Any) -> Value:
        return self.several(operator, operands, [dtype or self.constant(operands[0]).dtype], **attributes)[0]

    def several(
        self, operator: str, operands: Sequence[Operand], dtypes: Sequence[DTypeLike], **attributes: Any
    ) -> list[Value]:
        """Add an operator that has a result for each of `dtypes`."""
        inputs = [self.constant(operand).name for operand in operands]
        results = [self._value(dtype) for dtype in dtypes]
        self.graph.nodes.append(helper.make_node(operator, inputs, [result.name for result in results], **attributes))
        return results

    def constant(self, operand: Operand, dtype: DTypeLike | None = None) -> Value:
        """Return an array as a value, in single precision unless told. A value is returned as it is."""
        if isinstance(operand, Value):
            return operand
        array = np.asarray(operand)
        value = self._value(dtype or {"f": np.float32, "i": np.int64}.get(array.dtype.kind, array.dtype))
        self.graph.constant(array.astype(value.dtype), value.name)
        return value

    def integers(self, *numbers: Value | int) -> Value:
        """Return single numbers as one vector, such as a shape."""
        if all(isinstance(number, int) for number in numbers):
            return self.constant(np.array(numbers))
        return self.concat([self.constant(number).astype(np.int64).reshape(1) for number in numbers])

    def concat(self, parts: Sequence[Value], axis: int = 0) -> Value:
        return self("Concat", *parts, axis=axis)

    def stack(self, parts: Sequence[Value]) -> Value:
        """Join along a new last axis."""
        return self.concat([self("Unsqueeze", part, [-1]) for part in parts], -1)

    def arange(self, start: Value | int, stop: Value) -> Value:
        return self("Range", self.constant(start, stop.dtype), stop, self.constant(1, stop.dtype))

    def where(self, condition: Value, then: Value, otherwise: Operand) -> Value:
        return self("Where", condition, then, self.constant(otherwise, then.dtype), dtype=then.dtype)

    def branch(self, condition: Value, then: Callable[[], Value], otherwise: Value) -> Value:
        """Return `then()`, which is computed only if a single condition holds, or else `otherwise`."""
        bodies = {}
        for name, compute in (("then_branch", then), ("else_branch", lambda: otherwise)):
            with self._inner() as inner:
                bodies[name] = self._body(inner, [], [self("Identity", compute())])
        return self.several("If", [condition], [otherwise.dtype], **bodies)[0]

    def loop(self, times: Value, step: Callable[[Value], Sequence[Value]]) -> list[Value]:
        """Call `step` with 0, 1 and so on, and return each of its results flattened and joined over the steps."""
        with self._inner() as inner:
            number, going = self._value(np.int64), self._value(bool)
            results = step(number)
            before = [self._value(result.dtype) for result in results]
            after = [self.concat([old, new.reshape(-1)]) for old, new in zip(before, results, strict=True)]
            inputs = [described(number, []), described(going, []), *(described(old, [None]) for old in before)]
            body = self._body(inner, inputs, [self("Identity", going), *after])
        empty = [self.constant([], result.dtype) for result in results]
        return self.several("Loop", [times, True, *empty], [result.dtype for result in results], body=body)

    def in_blocks(self, rows: Value, size: int, step: Callable[[Value], Sequence[Value]]) -> list[Value]:
        """Loop over the positions of `rows` rows, `size` at a time. That bounds memory, and no block is empty."""
        return self.loop(
            (rows + (size - 1)) / size, lambda n: step(self.arange(n * size, rows.at_most((n + 1) * size)))
        )

    def network(self, stored: bytes, *inputs: Value) -> list[Value]:
        """Add a stored ONNX graph as it is, and return all its outputs."""
        model = onnx.load_from_string(stored)
        if [(used.domain, used.version) for used in model.opset_import] != [("", OPSET)]:
            raise InputError(f"one of the model's networks is not in ONNX's standard operators of set {OPSET}")
        graph = onnx.compose.add_prefix_graph(model.graph, f"{next(self._names)}/", inplace=True)
        for own, given in zip(graph.input, inputs, strict=True):
            self.graph("Identity", given.name, name=own.name)
        self.graph.nodes += graph.node
        self.graph.constants += graph.initializer
        return [
            Value(self, output.name, helper.tensor_dtype_to_np_dtype(output.type.tensor_type.elem_type))
            for output in graph.output
        ]

    def _value(self, dtype: DTypeLike) -> Value:
        return Value(self, next(self._names), np.dtype(dtype))

    @contextmanager
    def _inner(self) -> Iterator[Graph]:
        outer, self.graph = self.graph, Graph()
        yield self.graph
        self.graph = outer

    def _body(self, graph: Graph, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[Value]) -> onnx.GraphProto:
        results = [described(output, None) for output in outputs]
        return helper.make_graph(graph.nodes, next(self._names), inputs, results, graph.constants)


def described(value: Value, shape: Sequence[int | str | None] | None) -> onnx.ValueInfoProto:
    """Return a value as a graph lists it among its inputs or outputs."""
    return helper.make_tensor_value_info(value.name, helper.np_dtype_to_tensor_dtype(value.dtype), shape)
