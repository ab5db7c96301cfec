"""One kind of fault in a data set, with every file that has it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from scenewise.io.folders import natural_key
from scenewise.io.names import counted

Level: TypeAlias = Literal["error", "warning", "note"]
"""An error loses data or spoils a score, a warning is probably a mistake, and a note may well be meant."""


@dataclass(frozen=True)
class Case:
    """The `files` that one instance of a fault is in, and what to look for there."""

    files: tuple[str, ...]
    detail: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, (" and ".join(self.files), self.detail)))


@dataclass(frozen=True)
class Finding:
    """`kind` is a fixed name for programs, and `what` a description for people."""

    kind: str
    level: Level
    what: str
    cases: tuple[Case, ...]

    def __str__(self) -> str:
        return counted(self.what, [" and ".join(case.files) or case.detail for case in self.cases])


def gathered(findings: Iterable[Finding]) -> list[Finding]:
    """Return one finding of each kind that has any cases, the gravest first, with each case once and in order."""
    cases: dict[tuple[str, Level, str], set[Case]] = {}
    for finding in findings:
        cases.setdefault((finding.kind, finding.level, finding.what), set()).update(finding.cases)
    merged = [
        Finding(*key, tuple(sorted(own, key=lambda case: natural_key(str(case))))) for key, own in cases.items() if own
    ]
    return sorted(merged, key=lambda finding: get_args(Level).index(finding.level))
