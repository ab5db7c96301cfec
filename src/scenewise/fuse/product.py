"""The product of experts (Murphy, Torralba, Eaton and Freeman, section 5.2), as a sum of log odds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from scenewise.arrays import Bools, Floats
from scenewise.fuse.evidence import Table
from scenewise.learn.linear import fit_logistic, log_odds

_PRECISION = 4.0
_LEAST_SLOPE = 0.2
_CONFIDENT_DROP, _WEAK_DROP = 1.0, 5.0


@dataclass(frozen=True, eq=False)
class Product:
    """Log odds of `slope` times the detector's, plus `offset`, plus each expert's cues times their `exponents`.

    The cues are measured from their `typical` values on true boxes, so ordinary context leaves a score alone.
    """

    slope: float
    offset: float
    exponents: dict[str, Floats]
    typical: dict[str, Floats]

    def logits(self, scores: Floats, evidence: Mapping[str, Floats]) -> Floats:
        """Return the fused log odds. The odds of a confident box fall by a factor of e at most, whatever the context."""
        alone = self.slope * log_odds(scores) + self.offset
        shift = sum((evidence[name] - self.typical[name]) @ weights for name, weights in self.exponents.items())
        # `alone` predicts the share of thresholds met, so a box at even odds is all but certain at IoU 0.5.
        most = np.interp(alone, [-5, 0], [_WEAK_DROP, _CONFIDENT_DROP])
        fused: Floats = alone + np.maximum(shift, -most)
        return fused

    def scores(self, scores: Floats, evidence: Mapping[str, Floats]) -> Floats:
        """Return fused scores on the detector's own scale, not yet calibrated."""
        return np.asarray(expit((self.logits(scores, evidence) - self.offset) / self.slope))


def fit_product(table: Table, experts: Sequence[str], rows: Bools) -> Product:
    """Fit some rows' `quality`, which is what AP rewards, from the detector's score and these experts' cues."""
    quality = table.quality[rows]
    cues = {name: table.evidence[name][rows] for name in experts}
    typical = {name: quality @ values / max(quality.sum(), 1e-9) for name, values in cues.items()}
    x = np.column_stack([log_odds(table.scores[rows]), np.ones(len(quality)), *(cues[k] - typical[k] for k in cues)])
    prior, precision = np.zeros(x.shape[1]), np.full(x.shape[1], _PRECISION)
    prior[0], precision[:2] = 1, 0.3
    weights = fit_logistic(x, quality, prior, precision)
    exponents = np.split(weights[2:], np.cumsum([values.shape[1] for values in cues.values()], dtype=int))
    return Product(
        max(float(weights[0]), _LEAST_SLOPE), float(weights[1]), dict(zip(cues, exponents, strict=False)), typical
    )
