"""Sequences of millions of entries that keep no Python object for each."""

from array import array
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Generic, TypeVar

import numpy as np

from scenewise.arrays import Ints

Entry = TypeVar("Entry")
Key = TypeVar("Key", bound=Hashable)
_AT_ONCE = 4096


class OnDemand(Sequence[Entry]):
    """Entries that are made from their positions each time that they are asked for."""

    def __init__(self, count: int, make: Callable[[int], Entry]) -> None:
        self._positions, self._make = range(count), make

    def __len__(self) -> int:
        return len(self._positions)

    def __iter__(self) -> Iterator[Entry]:
        return map(self._make, self._positions)

    def __getitem__(self, index: Any) -> Any:
        picked = self._positions[index]
        return list(map(self._make, picked)) if isinstance(picked, range) else self._make(picked)


class Numbering(Generic[Key]):
    """Values that repeat, such as each box's image: the `distinct` ones as they first occur, and each one's number."""

    def __init__(self, values: Iterable[Key] = ()) -> None:
        self.distinct: dict[Key, int] = {}
        self._numbers = array("i")
        self.extend(values)

    def append(self, value: Key) -> None:
        self._numbers.append(self.distinct.setdefault(value, len(self.distinct)))

    def extend(self, values: Iterable[Key]) -> None:
        remaining = iter(values)
        while some := list(islice(remaining, _AT_ONCE)):
            for value in dict.fromkeys(some):
                self.distinct.setdefault(value, len(self.distinct))
            self._numbers.frombytes(np.fromiter(map(self.distinct.__getitem__, some), np.intc, len(some)).tobytes())

    def __iter__(self) -> Iterator[Key]:
        return map(list(self.distinct).__getitem__, self._numbers)

    @property
    def numbers(self) -> Ints:
        return np.frombuffer(self._numbers, np.intc)

    def through(self, table: Iterable[int]) -> Ints:
        """Return for each value what the `table` has for it, in the order of `distinct`."""
        return np.fromiter(table, np.int64, len(self.distinct))[self.numbers]


def shared(values: Iterable[Key]) -> tuple[Key, ...]:
    """Return the values with one object for all that are equal, as most images' sizes are."""
    first: dict[Key, Key] = {}
    return tuple(first.setdefault(value, value) for value in values)
