"""Making dataclasses from what a model file says, which may be anything."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from functools import cache, wraps
from types import UnionType
from typing import Any, Literal, Protocol, Union, get_args, get_origin, get_type_hints

import numpy as np

from scenewise.errors import InputError

_MISFITS = (ValueError, LookupError, ArithmeticError, MemoryError)
_hints = cache(get_type_hints)


def check_fields(kind: type, values: Mapping[str, object]) -> None:
    """Raise a ValueError unless each value is of the type that the dataclass states for it."""
    for name, value in values.items():
        if name not in _hints(kind) or not _is(value, _hints(kind)[name]):
            raise ValueError(f"{kind.__name__} cannot have this as its {name[:40]!r}")


def blaming(kind: Any, path: object) -> type:
    """Return a kind whose methods blame the file when its arrays turn out not to fit each other.

    Most shapes depend on what a network or an expert returns, so they show only in use, where NumPy checks them.
    """

    def guarded(function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def method(*args: Any, **options: Any) -> Any:
            try:
                return function(*args, **options)
            except InputError:
                raise
            except _MISFITS as error:
                raise InputError(f"{path}: the model is damaged, since its parts do not fit: {error}") from error

        return method

    def reduce(part: Any) -> tuple[type, tuple[Any, ...]]:
        return kind, tuple(getattr(part, field.name) for field in fields(part))

    members: dict[str, Any] = {"__reduce__": reduce, "__doc__": kind.__doc__}
    for name, value in vars(kind).items():
        if isinstance(value, property) and value.fget:
            members[name] = property(guarded(value.fget))
        elif inspect.isfunction(value) and name[0] != "_":
            members[name] = guarded(value)
    return type(kind.__name__, (kind,), members)


def _is(value: Any, hint: Any) -> bool:
    kind, inner = get_origin(hint) or hint, get_args(hint)
    if kind in (Union, UnionType):
        return any(_is(value, option) for option in inner)
    if kind is Literal:
        return isinstance(value, str | int) and value in inner
    if kind is Any:
        return True
    if Protocol in kind.__bases__:
        return is_dataclass(value) and all(name in dir(value) for name in dir(kind) if name[0] != "_")
    if kind in (int, float):
        return (kind is float and type(value) is float) or (type(value) is int and abs(value) < 2**63)
    if not isinstance(value, kind):
        return False
    if kind is np.ndarray and inner:
        return _holds(value, get_args(inner[1])[0])
    if kind is dict:
        return all(_is(item, inner[1]) for item in value.values())
    if kind is tuple:
        each = inner[:1] * len(value) if inner[-1] is ... else inner
        return len(each) == len(value) and all(map(_is, value, each))
    return True


def _holds(array: Any, scalar: Any) -> bool:
    scalar = get_origin(scalar) or scalar
    allowed = {np.floating: (np.floating, np.signedinteger), np.integer: (np.signedinteger,), Any: (np.generic,)}
    return array.size == 0 or issubclass(array.dtype.type, allowed.get(scalar, scalar))
