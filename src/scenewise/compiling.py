"""Numba kernels that are compiled once, and then load quickly.

Numba's own cache notices changes only in a kernel's file, so an upgrade could leave old code in use. It also fails if
no folder is writable, and imports the whole compiler and SciPy to load a kernel, which takes half a second.
It offers no public way to replace that cache, so pyproject.toml allows only the releases that this was tested with.
"""

import pickle
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.extending import is_jitted

from scenewise.cache import compile_watchers, entry, keep

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[Function], Function]:
    """Return `numba.njit` with these options, for a function at the top of its module. The code is kept on disk."""

    def decorate(function: Function) -> Function:
        dispatcher = numba.njit(**options)(function)
        dispatcher._cache = _Store(function)
        return cast(Function, dispatcher)

    return decorate


class _Store(NullCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = function.__module__, function.__qualname__
        self._sources = _sources(function.__module__)  # now, since an upgrade may replace the files while this runs

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError, zlib.error):
            stored = zlib.decompress(self._entry(signature, context).read_bytes())  # which also checks a sum
            rtsys.initialize(context)
            return CompileResult._rebuild(context, *pickle.loads(stored))
        for watcher in compile_watchers:
            watcher()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses, which hold only in this process
            return
        *code, environments = result._reduce()
        # Unpickling the environment of a function that the kernel calls imports its module, and most hold nothing.
        stored = dumps((*code, tuple(environment for environment in environments if environment.consts)))
        keep(self._entry(signature, result.target_context), zlib.compress(stored, 1))

    def _entry(self, signature: Any, context: Any) -> Path:
        tools = (
            sys.version,
            numba.__version__,
            np.__version__,
            numba.config.BOUNDSCHECK,
            context.codegen().magic_tuple(),
        )
        return entry("kernels", self._name, str(signature), tools, self._sources)


@cache
def _sources(module: str) -> bytes:
    return b"\0".join(_ingredients(sys.modules[module], set()))


def _ingredients(module: ModuleType, seen: set[str]) -> Iterator[bytes]:
    """Yield what a module's kernels can be made of: its text and constants, and those of its imported kernels."""
    if module.__name__ in seen:
        return
    seen.add(module.__name__)
    yield Path(module.__file__ or "").read_bytes()
    for value in list(vars(module).values()):
        home = value if isinstance(value, ModuleType) else sys.modules.get(getattr(value, "__module__", ""))
        if isinstance(value, np.ndarray | np.generic):
            yield value.tobytes()
        elif all(isinstance(item, int | float) for item in (value if isinstance(value, tuple) else [value])):
            yield repr(value).encode()
        elif home and (
            is_jitted(value) or "compiled" in vars(home) or (home is value and home.__name__.startswith("scenewise."))
        ):
            yield from _ingredients(home, seen)
