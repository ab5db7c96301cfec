"""Compiled code, kept between runs in the user's cache folder. Where that fails, a run is slower and no different."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

MAX_BYTES = 1024**3
"""What one folder of entries may hold. Those that were used longest ago make room."""

compile_watchers: list[Callable[[], None]] = []
"""Each is called, from any thread, before a kernel is compiled: that takes seconds, once after an install."""


def entry(shelf: str, *key: object) -> Path:
    """Return where to keep the code that depends on just this `key`: bytes, and values with a telling `repr`."""
    digest = hashlib.sha256()
    for part in key:
        digest.update(hashlib.sha256(part if isinstance(part, bytes) else repr(part).encode()).digest())
    folder = os.environ.get("SCENEWISE_CACHE") or user_cache_path("scenewise", appauthor=False)
    path = Path(folder) / shelf / digest.hexdigest()
    with suppress(OSError):
        os.utime(path)
    return path


def keep(path: Path, contents: bytes | memoryview) -> None:
    """Write an entry so that other processes see all of it or none, even after a power cut."""
    if len(contents) > MAX_BYTES:
        return
    with suppress(OSError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        _make_room(path.parent, MAX_BYTES - len(contents))
        handle, draft = tempfile.mkstemp(dir=path.parent)
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(contents)
                file.flush()
                os.fsync(handle)
            Path(draft).replace(path)
        finally:
            Path(draft).unlink(missing_ok=True)


def _make_room(folder: Path, room: int) -> None:
    found = []
    for path in folder.iterdir():
        with suppress(FileNotFoundError):  # another process got there first
            status = path.stat()
            found.append((status.st_mtime_ns, status.st_size, path))
    for _, size, path in sorted(found, reverse=True):
        if (room := room - size) < 0:
            path.unlink(missing_ok=True)
