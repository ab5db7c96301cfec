"""A queue of length one, in which a new value pushes out the old."""

import threading
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Newest(Generic[Value]):
    """The last value put, and how many there have been. A writer never waits for a reader."""

    def __init__(self, value: Value) -> None:
        self._changed = threading.Condition()
        self._count, self._value, self._is_closed = 0, value, False

    def put(self, value: Value) -> None:
        with self._changed:
            self._count, self._value = self._count + 1, value
            self._changed.notify_all()

    def close(self) -> None:
        """Let no reader wait any more."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def after(self, count: int, timeout: float | None = None) -> tuple[int, Value]:
        """Return the count and the value once the count differs from this one, or on `close` or the timeout."""
        with self._changed:
            self._changed.wait_for(lambda: self._count != count or self._is_closed, timeout)
            return self._count, self._value
