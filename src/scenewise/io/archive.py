"""The model file: a zip of one JSON tree and the arrays and ONNX graphs that it names. Nothing in it is code."""

import dataclasses
import hashlib
import io
import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from scenewise.errors import InputError
from scenewise.io.output import whole_file

VERSION = 2
MAX_BYTES = 2 * 1024**3
_INDEX = "scenewise.json"


def write_archive(path: str | os.PathLike[str], value: object, kinds: Mapping[str, type]) -> None:
    """Write a tree of the dataclasses in `kinds`, tuples, dicts, arrays, bytes (ONNX graphs) and plain values.

    Members are named by their contents, so a shared graph is stored once and equal models give equal files.
    """
    names = {kind: name for name, kind in kinds.items()}
    members: dict[str, bytes] = {}

    def member(contents: bytes, suffix: str) -> dict[str, str]:
        name = hashlib.sha256(contents).hexdigest()[:16] + suffix
        members[name] = contents
        return {"file": name}

    def encode(node: Any) -> Any:
        if type(node) in names:
            fields = {field.name: encode(getattr(node, field.name)) for field in dataclasses.fields(node)}
            return {"kind": names[type(node)], "fields": fields}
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


def read_archive(path: str | os.PathLike[str], kinds: Mapping[str, type]) -> object:
    """Return what `write_archive` stored. Only the types in `kinds` are ever made."""
    try:
        with zipfile.ZipFile(path) as archive:
            if _INDEX not in archive.namelist():
                raise zipfile.BadZipFile
            if sum(info.file_size for info in archive.infolist()) > MAX_BYTES:
                raise InputError(f"it unpacks to more than the limit of {MAX_BYTES >> 30} GB")
            index = json.loads(archive.read(_INDEX))
            if index["version"] > VERSION:
                raise InputError(f"it has format version {index['version']}; upgrade scenewise to open it")
            return _decode(index["model"], archive, kinds)
    except OSError as error:
        raise InputError(f"{path}: cannot read: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (
        zipfile.BadZipFile,
        zlib.error,
        LookupError,
        TypeError,
        ValueError,
        RuntimeError,
        AttributeError,
        EOFError,
    ) as error:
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


def _decode(tree: Any, archive: zipfile.ZipFile, kinds: Mapping[str, type]) -> object:
    read = cache(archive.read)
    parts: dict[str, object] = {}

    def decode(node: Any) -> Any:
        if isinstance(node, list):
            return tuple(decode(item) for item in node)
        if not isinstance(node, dict):
            return node
        if "file" in node:
            contents = read(node["file"])
            return np.load(io.BytesIO(contents), allow_pickle=False) if node["file"].endswith(".npy") else contents
        if "items" in node:
            return {key: decode(item) for key, item in node["items"].items()}
        if node["kind"] not in kinds:
            raise InputError(f"it holds a part, {node['kind']!r}, that this release lacks; upgrade scenewise")
        # Equal parts become one object, so that a gist that several others hold is compiled and computed once.
        if (key := json.dumps(node)) not in parts:
            parts[key] = kinds[node["kind"]](**{name: decode(item) for name, item in node["fields"].items()})
        return parts[key]

    return decode(tree)
