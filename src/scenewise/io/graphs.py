"""The check that an ONNX graph from a model file stands alone. It reads protobuf's framing, and skips the weights."""

from collections.abc import Iterator
from typing import Any

from scenewise.errors import InputError

MAX_FIELDS = 1_000_000  # the backbone has about 5,000
_MAX_DEPTH = 32
# Every way from a model to a tensor or a node, by the field numbers of onnx.proto.
_HOLDS = {
    "model": {7: "graph", 20: "training", 25: "function"},
    "training": {1: "graph", 2: "graph"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {},
}
_EXTERNAL_DATA, _DATA_LOCATION, _OPERATOR, _DOMAIN = ("tensor", 13), ("tensor", 14), ("node", 4), ("node", 7)
_NUMBER, _BYTES, _FIXED = 0, 2, {1: 8, 5: 4}


def check_graph(contents: bytes) -> None:
    """Raise an InputError if a runtime could read another file for this graph or never end, a ValueError if it is none.

    Operators outside the standard are refused, since some of ONNX Runtime's name a file to load.
    """
    if contents[:1] != b"\x08":  # the version, which comes first; other formats start otherwise
        raise ValueError("a network is not ONNX")
    pending, count, graphs = [("model", memoryview(contents), 0)], 0, 0
    while pending:
        message, data, depth = pending.pop()
        graphs += message == "graph" and depth == 1
        for number, value in _fields(data):
            field = message, number
            if (count := count + 1) > MAX_FIELDS or depth > _MAX_DEPTH:
                raise InputError(f"a network is past the limit of {MAX_FIELDS:,} fields, nested {_MAX_DEPTH} deep")
            if field == _EXTERNAL_DATA or (field == _DATA_LOCATION and value != 0):
                raise InputError("a network in it reads other files, which no model may")
            if (field == _DOMAIN and value not in (b"", b"ai.onnx")) or (field == _OPERATOR and value == b"Loop"):
                raise InputError("a network in it has a loop or an operator outside the ONNX standard")
            if number in _HOLDS[message] and isinstance(value, memoryview):
                pending.append((_HOLDS[message][number], value, depth + 1))
    if graphs != 1:
        raise ValueError("a network is not ONNX")


def _fields(data: memoryview) -> Iterator[tuple[int, Any]]:
    """Yield each field's number, and its integer or a view of its bytes."""
    at = 0
    while at < len(data):
        tag, at = _varint(data, at)
        number, wire = divmod(tag, 8)
        # Parsers differ on tags beyond 32 bits and on groups, so those could hide a field from this one.
        if not 0 < number < 2**29 or wire not in (_NUMBER, _BYTES, *_FIXED):
            raise ValueError("a network is not ONNX")
        value, at = (_FIXED[wire], at) if wire in _FIXED else _varint(data, at)
        if wire == _NUMBER:
            yield number, value
            continue
        if at + value > len(data):
            raise ValueError("a network is cut short")
        yield number, data[at : at + value]
        at += value


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(data[at : at + 10]):
        value |= (byte & 127) << 7 * count
        if byte < 128:
            return value, at + count + 1
    raise ValueError("a network is cut short")
