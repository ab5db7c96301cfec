"""What a place model believes about one image or frame."""

from dataclasses import dataclass

from scenewise.arrays import Floats


@dataclass(frozen=True, eq=False)
class Belief:
    """`probabilities` are over the model's `labels`, given that the place is one of them, and `label` is the best.

    `unknown` is the probability that the place is none of them. `category_probabilities` are over the model's
    `categories`, and hold for an unknown place too. They and `category` are None if the model has no categories.
    `tracked` says whether other frames had a say.
    """

    label: str
    probabilities: Floats
    unknown: float
    category: str | None = None
    category_probabilities: Floats | None = None
    tracked: bool = False

    @property
    def probability(self) -> float:
        """The probability of `label`, among the known places."""
        return float(self.probabilities.max())

    @property
    def category_probability(self) -> float | None:
        """The probability of `category`."""
        return None if self.category_probabilities is None else float(self.category_probabilities.max())
