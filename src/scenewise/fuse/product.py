"""The product of experts (Murphy, Torralba, Eaton and Freeman, section 5.2), as a sum of log odds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from scenewise.arrays import Bools, Floats
from scenewise.context.base import Observation
from scenewise.fuse.evidence import Table
from scenewise.learn.linear import fit_logistic, log_odds

_LOOSE, _TIGHT = 0.3, 4.0  # the prior precisions of the detector's weights, and of a cue's exponent
_LEAST_SLOPE = 0.5
_CONFIDENT_DROP, _WEAK_DROP = 1.0, 5.0


@dataclass(frozen=True, eq=False)
class Product:
    """The detector's log odds times `gamma`, plus `bias`, plus each expert's cues times their `exponents`.

    `alone` is the slope and offset that the detector's log odds get with no context, which bound the result below.
    """

    gamma: float
    bias: float
    exponents: dict[str, Floats]
    alone: tuple[float, float]

    def logits(self, scores: Floats, evidence: Mapping[str, Floats]) -> Floats:
        """Return the fused log odds. Context lowers those of a confident box by 1 at most."""
        local = log_odds(scores)
        cues = sum(evidence[name] @ weights for name, weights in self.exponents.items())
        alone = self.alone[0] * local + self.alone[1]
        floor = alone - np.interp(alone, [-5, 0], [_WEAK_DROP, _CONFIDENT_DROP])
        return np.asarray(np.maximum(self.gamma * local + self.bias + cues, floor))

    def fuse(self, seen: Observation, evidence: Mapping[str, Floats]) -> Floats:
        """Return fused scores on the detector's own scale."""
        return np.asarray(expit((self.logits(seen.candidates.scores, evidence) - self.alone[1]) / self.alone[0]))


def fit_product(table: Table, experts: Sequence[str], rows: Bools) -> Product:
    """Fit some rows' `quality`, which is what AP rewards, from the detector's score and these experts' cues."""
    local = np.column_stack([log_odds(table.scores[rows]), np.ones(rows.sum())])

    def fit(cues: Sequence[Floats]) -> Floats:
        x = np.hstack([local, *cues])
        columns = np.arange(x.shape[1])
        return fit_logistic(x, table.quality[rows], 1.0 * (columns == 0), np.where(columns < 2, _LOOSE, _TIGHT))

    cues = [table.evidence[name][rows] for name in experts]
    (slope, offset), weights = fit([]), fit(cues)
    ends = 2 + np.cumsum([0, *(values.shape[1] for values in cues)])
    exponents = {name: weights[ends[i] : ends[i + 1]] for i, name in enumerate(experts)}
    return Product(float(weights[0]), float(weights[1]), exponents, (max(float(slope), _LEAST_SLOPE), float(offset)))
