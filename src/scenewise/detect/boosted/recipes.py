"""How long and on what the booster trains: our recipe at each effort, and the published ones."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from scenewise.detect.base import Effort, Recipe

Family: TypeAlias = Literal["fragments", "moments"]


@dataclass(frozen=True)
class Schedule:
    """`stages` are the rounds of each classifier in turn; each but the last mines hard negatives for the next.

    `side` is the root of the window's area. A view learns from about `positives` varied copies of its objects, or
    from each as it is if that is 0. Each stage adds up to `negatives`, and `per_image` for each image. The cascade
    may reject the share `lost` of the positives, and with 0 there is none. `columns` and `rows` go to `boost`.
    Boosting chooses among `dictionary` fragments from `sources` objects, which a `published` recipe does not reuse.
    """

    side: float
    stages: tuple[int, ...]
    positives: int = 0
    negatives: int = 0
    per_image: int = 0
    lost: float = 0
    rate: float = 1.0
    columns: int | None = None
    rows: int | None = None
    dictionary: int = 150
    sources: int = 10
    published: bool = False


_OURS = {
    "fragments": Schedule(32, (16, 64, 200), 4000, 3000, 0, 0.1, 0.4, 300, 1500, dictionary=1000, sources=100),
    "moments": Schedule(32, (32, 128, 500), 4000, 3000, 0, 0.06, 0.5, 120, 1500),
}
_PUBLISHED = {
    "fragments": Schedule(49, (50,), per_image=20, published=True),
    "moments": Schedule(49, (500,), negatives=10_000, published=True),
}
_EXAMPLES = {"quick": 0.5, "normal": 1, "best": 2}


def schedule_for(family: Family, effort: Effort, recipe: Recipe) -> Schedule:
    """Effort scales the examples, and `best` adds a stage. A published recipe has only its one effort."""
    if recipe == "paper":
        return _PUBLISHED[family]
    ours, share = _OURS[family], _EXAMPLES[effort]
    stages = (*ours.stages, max(ours.stages[-1], 300)) if effort == "best" else ours.stages
    return replace(
        ours, stages=stages, positives=round(ours.positives * share), negatives=round(ours.negatives * share)
    )
