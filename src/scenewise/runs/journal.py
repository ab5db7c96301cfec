"""The work that a run has done so far, in an SQLite file that only one run can hold. Nothing in it is code."""

import json
import math
import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from scenewise.errors import InputError

Record: TypeAlias = dict[str, NDArray[Any]]
Key: TypeAlias = Callable[[], bytes]
"""Called only when needed, so that a run which ends within a second never digests its model."""

SAVE_EVERY = 1.0
"""Seconds."""
_SETUP = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA synchronous = OFF;
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS work (key BLOB PRIMARY KEY, checksum INTEGER, record BLOB);
    CREATE TABLE IF NOT EXISTS drafts (folder BLOB PRIMARY KEY);
"""


class Journal:
    """Records by key, and the folders that hold the run's drafts. The system releases its lock however the run ends."""

    def __init__(self, path: Path, output: object) -> None:
        self._path, self._output = path, output
        self._waiting: list[tuple[Key, Record]] = []
        self._saved_at, self._lock = time.monotonic(), threading.Lock()
        with self._in_use():
            self._base = sqlite3.connect(path, timeout=0, check_same_thread=False)
            try:
                self._base.executescript(_SETUP)
                self._resumed = self.holds_work = bool(self._base.execute("SELECT 1 FROM work").fetchone())
            except BaseException:
                self._base.close()
                raise

    def get(self, key: Key) -> Record | None:
        """Return what an earlier run recorded under the key."""
        if not self._resumed:
            return None
        with self._in_use():
            row = self._base.execute("SELECT checksum, record FROM work WHERE key = ?", [key()]).fetchone()
        return _decoded(row[1]) if row and zlib.crc32(row[1]) == row[0] else None

    def put(self, key: Key, record: Record) -> None:
        self._waiting.append((key, record))
        if time.monotonic() - self._saved_at >= SAVE_EVERY:
            self.save()

    def save(self) -> None:
        """Write the records that wait, in a way that also withstands a power cut."""
        if not self._waiting:
            return
        coded = ((key(), _encoded(record)) for key, record in self._waiting)
        with self._in_use(), self._base:
            self._base.execute("PRAGMA synchronous = NORMAL")
            self._base.executemany("REPLACE INTO work VALUES (?, ?, ?)", ((k, zlib.crc32(c), c) for k, c in coded))
        self._waiting, self._saved_at, self.holds_work = [], time.monotonic(), True

    def draft_folders(self) -> list[Path]:
        with self._in_use():
            return [Path(os.fsdecode(name)) for (name,) in self._base.execute("SELECT folder FROM drafts")]

    def note_draft_folder(self, folder: Path) -> None:
        with self._in_use(), self._base:
            self._base.execute("REPLACE INTO drafts VALUES (?)", [os.fsencode(folder)])

    def close(self, *, keep: bool) -> None:
        self._base.close()
        if not keep:
            for suffix in ("-wal", ""):
                Path(f"{self._path}{suffix}").unlink(missing_ok=True)

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise InputError(f"another run is writing {self._output}; let it end, or name another output") from None
            raise InputError(f"{self._output}: cannot write the run's journal beside it: {error}") from error
        except sqlite3.DatabaseError as error:
            raise InputError(f"the journal of an earlier run is damaged; delete {self._path} to start again") from error


def _encoded(record: Record) -> bytes:
    header = json.dumps([(name, array.dtype.str, array.shape) for name, array in record.items()])
    return b"".join([header.encode(), b"\n", *(array.tobytes() for array in record.values())])


def _decoded(content: bytes) -> Record:
    record, start = {}, content.index(b"\n") + 1
    for name, kind, shape in json.loads(content[:start]):
        record[name] = np.frombuffer(content, kind, math.prod(shape), start).reshape(shape).copy()
        start += record[name].nbytes
    return record
