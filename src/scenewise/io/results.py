"""What a file of detections says, in any format, before it is joined to labels or images."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.detections import Detections
from scenewise.errors import InputError

UNNAMED = "mot"
"""The category of every box in a MOTChallenge file, which names none."""


@dataclass(frozen=True, eq=False)
class Results:
    """Every box in file order: its edges, its score, and its position among `images` and among `categories`.

    `images` are file names if `named`, and otherwise ids. They include those without boxes if `complete`. `sizes` are
    their stated widths and heights, or zeros. `categories` are ids, and `names` has a name for each or is empty.
    `with_scores` returns the file's content with other scores and no other change. `frames` has each image's clip and
    its number there, if the file gives those for all.
    """

    xyxy: Floats
    scores: Floats
    image_of: Ints
    category_of: Ints
    images: tuple[int | str, ...]
    sizes: tuple[tuple[int, int], ...]
    named: bool
    complete: bool
    categories: tuple[int | str, ...]
    names: Mapping[str, str]
    with_scores: Callable[[Floats], bytes]
    frames: tuple[tuple[str, int], ...] = ()

    def category_names(self, assumed: Mapping[str, str]) -> dict[str, str]:
        """Return each category's name by its id as text: the file's own, or else the `assumed` one, or "id N"."""
        return dict(self.names or {**assumed, **{str(k): assumed.get(str(k), f"id {k}") for k in self.categories}})

    def detections(self, category_names: Mapping[str, str]) -> Detections:
        """Return the boxes of all images. Categories that share a name, as placeholders do, are one class."""
        places = {name: position for position, name in enumerate(dict.fromkeys(category_names.values()))}
        class_ids = np.array([places[category_names[str(key)]] for key in self.categories], dtype=np.int64)
        return Detections(self.xyxy, self.scores, class_ids[self.category_of], tuple(places))


def check_scores(scores: Floats) -> None:
    """Raise unless all scores lie between 0 and 1, which context needs and evaluation does not."""
    outside = (scores < 0) | (scores > 1)
    if not outside.any():
        return
    first, low, high = int(outside.argmax()), float(scores.min()), float(scores.max())
    if outside.mean() < 0.01 or (low >= 0 and high < 1.01):
        advice = "correct it" if outside.sum() == 1 else f"correct it and the others, {outside.sum()} in all"
    elif low < 0:
        advice = "they look like logits or margins, so replace each score s by 1 / (1 + exp(-s))"
    elif high <= 100:
        advice = "if they are percentages, divide them by 100"
    else:
        advice = "divide them by the largest that the detector can give"
    raise InputError(
        f"scores must lie between 0 and 1, but box {first + 1} has {scores[first]:.9g} "
        f"(they run from {low:.4g} to {high:.4g}); {advice}"
    )
