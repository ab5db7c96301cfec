"""What identifies a piece of work: the release, the model and its settings, and the files."""

import dataclasses
import hashlib
import os
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

_DECIDE_THE_NUMBERS = ("scenewise", "av", "numba", "numpy", "openvino", "pillow", "scipy")


def fingerprint(tree: object) -> bytes:
    """Return a digest of the contents of dataclasses, mappings, sequences, arrays and plain values."""
    whole = hashlib.sha256()
    graphs: dict[int, bytes] = {}  # several parts of a model hold one large network

    def feed(node: Any) -> None:
        if isinstance(node, np.ndarray):
            whole.update(f"{node.dtype.str}{node.shape}".encode() + node.tobytes())
        elif isinstance(node, bytes):
            graphs[id(node)] = graphs.get(id(node)) or hashlib.sha256(node).digest()
            whole.update(graphs[id(node)])
        elif isinstance(node, tuple | list):
            whole.update(b"(%d" % len(node))
            for part in node:
                feed(part)
        elif isinstance(node, Mapping):
            feed(list(node.items()))
        elif dataclasses.is_dataclass(node):
            feed([type(node).__name__, *(getattr(node, field.name) for field in dataclasses.fields(node))])
        else:
            whole.update(f"{node!a},".encode())

    feed(tree)
    return whole.digest()


def stamp(path: str | os.PathLike[str]) -> tuple[int, ...]:
    """Return a file's size, and then what changes with any write to it, even one that puts its date back.

    A file that cannot be found has zeros.
    """
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return (0, 0, 0, 0)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


@cache
def releases() -> dict[str, str]:
    """Return the versions of scenewise and of the libraries that decode and compute for it."""
    from importlib.metadata import version

    return {name: version(name) for name in _DECIDE_THE_NUMBERS}
