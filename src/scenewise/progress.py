"""How long work reports its progress, without knowing who is watching."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias, TypeVar

Item = TypeVar("Item")

Progress: TypeAlias = Callable[[str, int, int], None]
"""Called with a stage's name, the steps done and the steps in all. Calls can come from any thread."""


def silent(stage: str, done: int, total: int) -> None:
    """Report to nobody."""


def reported(items: Iterable[Item], total: int, stage: str, progress: Progress) -> Iterator[Item]:
    """Yield the items, reporting each as one step of a stage."""
    for done, item in enumerate(items, 1):
        progress(stage, done, total)
        yield item
