"""How long work reports its progress, without knowing who is watching."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[str, int, int], None]
"""Called with a stage's name, the steps done and the steps in all. Calls can come from any thread."""


def silent(stage: str, done: int, total: int) -> None:
    """Report to nobody."""
