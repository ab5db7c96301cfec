"""Keeping many arrays without keeping them all in memory."""

import tempfile
import threading
import weakref
from dataclasses import dataclass
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from scenewise.errors import InputError


class Spool:
    """Leaves arrays in memory up to a `budget` of bytes, and writes later ones to a temporary file with no name.

    The file is read and not mapped, so that the system may drop its pages without the process ever owning them.
    """

    def __init__(self, budget: float) -> None:
        self._room, self._lock = budget, threading.Lock()
        self._file: IO[bytes] | None = None

    def keep(self, array: NDArray[Any]) -> "Kept":
        with self._lock:
            self._room -= array.nbytes
            if self._room >= 0:
                return array
            try:
                if self._file is None:
                    self._file = tempfile.TemporaryFile()  # noqa: SIM115
                    weakref.finalize(self, self._file.close)
                offset = self._file.seek(0, 2)
                self._file.write(array.tobytes())
                self._file.flush()
            except OSError as error:
                raise InputError(
                    f"a set this large needs room in {tempfile.gettempdir()} (TMPDIR names another): {error.strerror}"
                ) from error
        return Spooled(self, offset, array.shape, array.dtype)

    def read(self, offset: int, size: int) -> bytes:
        assert self._file
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)


@dataclass(frozen=True, eq=False)
class Spooled:
    """An array on disk, which `np.asarray` reads."""

    spool: Spool
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __array__(self, dtype: object = None, copy: bool | None = None) -> NDArray[Any]:
        contents = self.spool.read(self.offset, int(np.prod(self.shape)) * self.dtype.itemsize)
        return np.frombuffer(contents, self.dtype).reshape(self.shape).copy()


Kept: TypeAlias = NDArray[Any] | Spooled
