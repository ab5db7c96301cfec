"""The product of experts (Murphy, Torralba, Eaton and Freeman, section 5.2), as a sum of log odds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Bools, Floats
from scenewise.context.base import Observation
from scenewise.fuse.evidence import Table
from scenewise.learn.linear import fit_logistic, log_odds
from scenewise.logistic import expit

_LOOSE, _TIGHT = 0.3, 4.0  # the prior precisions of the detector's weights, and of a cue's exponent
_LEAST_SLOPE = 0.5
CONFIDENT_DROP, WEAK_DROP = 1.0, 5.0
WEAK, CONFIDENT = -5.0, 0.0  # log odds


@dataclass(frozen=True, eq=False)
class Product:
    """The detector's log odds times `gamma`, plus `bias`, plus each expert's cues times their `exponents`.

    `alone` is the slope and offset that the detector's log odds get with no context, which bound the result below.
    """

    gamma: float
    bias: float
    exponents: dict[str, Floats]
    alone: tuple[float, float]

    def unbounded(self, scores: Floats, evidence: Mapping[str, Floats]) -> Floats:
        cues = sum(evidence[name] @ weights for name, weights in self.exponents.items())
        return np.asarray(self.gamma * log_odds(scores) + self.bias + cues)

    def logits(self, scores: Floats, evidence: Mapping[str, Floats], more: Floats | float = 0) -> Floats:
        """Return the fused log odds, with `more` added. Context lowers those of a confident box by 1 at most."""
        alone = self.alone[0] * log_odds(scores) + self.alone[1]
        floor = alone - np.interp(alone, [WEAK, CONFIDENT], [WEAK_DROP, CONFIDENT_DROP])
        return np.asarray(np.maximum(self.unbounded(scores, evidence) + more, floor))

    def fuse(self, seen: Observation, evidence: Mapping[str, Floats], more: Floats | float = 0) -> Floats:
        """Return fused scores on the detector's own scale."""
        return np.asarray(expit((self.logits(seen.candidates.scores, evidence, more) - self.alone[1]) / self.alone[0]))


def fit_product(table: Table, experts: Sequence[str], rows: Bools, standard_precision: float = 0) -> Product:
    """Fit some rows' `quality`, which is what AP rewards, from the detector's score and these experts' cues.

    With a `standard_precision`, that is the prior's for a cue of unit variance, which suits cues in any units.
    """
    local = np.column_stack([log_odds(table.scores[rows]), np.ones(rows.sum())])
    parts = [table.evidence[name][rows] for name in experts]
    cues = np.hstack([local[:, :0], *parts])
    means = cues.mean(axis=0) if standard_precision and len(cues) else np.zeros(cues.shape[1])
    tight = standard_precision * (cues.var(axis=0) + 1e-6) if standard_precision and len(cues) else means + _TIGHT

    def fit(x: Floats) -> Floats:
        precision = np.r_[_LOOSE, _LOOSE, tight][: x.shape[1]]
        return fit_logistic(x, table.quality[rows], 1.0 * (np.arange(x.shape[1]) == 0), precision)

    (slope, offset), weights = fit(local), fit(np.hstack([local, cues - means]))
    ends = 2 + np.cumsum([0, *(values.shape[1] for values in parts)])
    exponents = {name: weights[ends[i] : ends[i + 1]] for i, name in enumerate(experts)}
    bias = float(weights[1] - weights[2:] @ means)
    return Product(float(weights[0]), bias, exponents, (max(float(slope), _LEAST_SLOPE), float(offset)))
