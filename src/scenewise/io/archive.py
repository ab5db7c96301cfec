"""The model file: a zip of one JSON tree and the arrays and ONNX graphs that it names. Nothing in it is code."""

import dataclasses
import hashlib
import io
import json
import math
import os
import stat
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Collection, Mapping
from functools import cache
from pkgutil import resolve_name
from typing import Any, TypeAlias

import numpy as np

from scenewise.errors import InputError
from scenewise.io.graphs import check_graph
from scenewise.io.output import whole_file
from scenewise.io.stored import blaming, check_fields

VERSION = 3
MAX_BYTES = 2 * 1024**3
MAX_INDEX_BYTES = 32 * 1024**2
MAX_DEPTH = 32
_INDEX = "scenewise.json"
_FAULTS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, tokenize.TokenError, SyntaxError),
    *(LookupError, TypeError, ValueError, ArithmeticError, RuntimeError, AttributeError),
)

Kinds: TypeAlias = Mapping[str, type | str]
"""Dataclasses by their stored names. One that is given as "module:name" is imported only if a file holds it."""


def write_archive(path: str | os.PathLike[str], value: object, kinds: Kinds) -> None:
    """Write a tree of the dataclasses in `kinds`, tuples, dicts, arrays, bytes (ONNX graphs) and plain values.

    Members are named by their contents, so a shared graph is stored once and equal models give equal files.
    """
    names = {_address(kind): name for name, kind in kinds.items()}
    members: dict[str, bytes] = {}

    def member(contents: bytes, suffix: str) -> dict[str, str]:
        name = hashlib.sha256(contents).hexdigest()[:16] + suffix
        members[name] = contents
        return {"file": name}

    def encode(node: Any) -> Any:
        if dataclasses.is_dataclass(node):
            name = next(names[address] for address in map(_address, type(node).__mro__) if address in names)
            fields = {field.name: encode(getattr(node, field.name)) for field in dataclasses.fields(node)}
            return {"kind": name, "fields": fields}
        if isinstance(node, dict):
            return {"items": {key: encode(item) for key, item in node.items()}}
        if isinstance(node, tuple):
            return [encode(item) for item in node]
        if isinstance(node, np.ndarray):
            np.save(buffer := io.BytesIO(), node, allow_pickle=False)
            return member(buffer.getvalue(), ".npy")
        return member(node, ".onnx") if isinstance(node, bytes) else node

    index = json.dumps({"version": VERSION, "model": encode(value)}, indent=1).encode()
    with whole_file(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, contents in {_INDEX: index, **members}.items():
            archive.writestr(zipfile.ZipInfo(name), contents)


def read_archive(path: str | os.PathLike[str], kinds: Kinds, fronts: Collection[str] = ()) -> object:
    """Return what `write_archive` stored. Only the types in `kinds` are ever made, and only with fields of their types.

    `fronts` names the kinds that callers use directly, which report damage that shows only then.
    """
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):  # noqa: PTH116
            raise InputError("cannot read: it is not a file")
        with _Rationed(path) as file, zipfile.ZipFile(file) as archive:
            file.ration = MAX_BYTES
            if archive.getinfo(_INDEX).file_size > MAX_INDEX_BYTES:
                raise _past_index_limit()
            if sum(info.file_size for info in archive.infolist()) > MAX_BYTES:
                raise InputError(f"it unpacks to more than the limit of {MAX_BYTES >> 30} GB")
            index = json.loads(_unpack(archive, _INDEX))
            if index["version"] > VERSION:
                raise InputError(f"it has format version {index['version']}; upgrade scenewise to open it")
            return _decode(index["model"], archive, kinds, fronts)
    except OSError as error:
        raise InputError(f"{path}: cannot read: {error.strerror or error}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except RecursionError as error:
        raise InputError(f"{path}: {_past_index_limit()}") from error
    except _FAULTS as error:
        raise InputError(
            f"{path}: not a scenewise model, or a damaged one (pickles and PyTorch checkpoints are never opened)"
        ) from error


def is_archive(path: str | os.PathLike[str]) -> bool:
    """Return whether a file is meant to be a model, whatever its name, and even if it is cut short."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            return file.read(2) == b"PK"
    except OSError:
        return False


class _Rationed(io.FileIO):
    """`zipfile` reads a zip's list of members in one piece, however long, and makes an object of each."""

    ration = MAX_INDEX_BYTES

    def read(self, size: int | None = -1) -> bytes:
        if size and size > self.ration:
            raise _past_index_limit()
        return super().read(size)


def _past_index_limit() -> InputError:
    return InputError(f"its index is past the limit of {MAX_INDEX_BYTES >> 20} MB, nested {MAX_DEPTH} deep")


def _address(kind: type | str) -> str:
    return kind if isinstance(kind, str) else f"{kind.__module__}:{kind.__qualname__}"


def _unpack(archive: zipfile.ZipFile, name: str) -> bytes:
    """Return a member, having unpacked no more than its header states. Only these two methods can stop there."""
    info = archive.getinfo(name)
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError("it is packed in a way that scenewise does not read; use the file that training wrote")
    with archive.open(info) as member:
        contents = member.read(info.file_size)
    if len(contents) != info.file_size:
        raise EOFError(name)
    return contents


def _array(contents: bytes) -> Any:
    """Return a .npy file's numbers. NumPy's reader would first make room for whatever the header claims."""
    header = io.BytesIO(contents)
    if np.lib.format.read_magic(header) != (1, 0):
        raise ValueError("an array has an unknown format")
    with warnings.catch_warnings(action="ignore"):
        shape, by_columns, dtype = np.lib.format.read_array_header_1_0(header)
    if dtype.kind not in "biuf" or min(shape, default=0) < 0 or math.prod(filter(None, shape)) > MAX_BYTES:
        raise ValueError("an array does not hold plain numbers")
    values = np.frombuffer(contents, dtype, offset=header.tell()).reshape(shape or 1, order="F" if by_columns else "C")
    if np.isnan(values).any():
        raise ValueError("an array holds what is not a number")
    return values.astype(dtype.newbyteorder("="))


def _decode(tree: Any, archive: zipfile.ZipFile, kinds: Kinds, fronts: Collection[str]) -> object:
    parts: dict[str, object] = {}

    @cache
    def member(name: str) -> Any:
        contents = _unpack(archive, name)
        if name.endswith(".npy"):
            return _array(contents)
        check_graph(contents)
        return contents

    def part(name: str, values: dict[str, Any]) -> object:
        kind = kinds[name]
        kind = resolve_name(kind) if isinstance(kind, str) else kind
        check_fields(kind, values)
        return (blaming(kind, archive.filename) if name in fronts else kind)(**values)

    def decode(node: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise _past_index_limit()
        if isinstance(node, list):
            return tuple(decode(item, depth + 1) for item in node)
        if not isinstance(node, dict):
            return node
        if "file" in node:
            return member(node["file"])
        if "items" in node:
            return {key: decode(item, depth + 1) for key, item in node["items"].items()}
        if node["kind"] not in kinds:
            raise InputError(f"it holds a part, {node['kind'][:40]!r}, that this release lacks; upgrade scenewise")
        # Equal parts become one object, so that a gist that several others hold is compiled and computed once.
        if (key := json.dumps(node)) not in parts:
            parts[key] = part(node["kind"], {name: decode(item, depth + 1) for name, item in node["fields"].items()})
        return parts[key]

    return decode(tree, 0)
