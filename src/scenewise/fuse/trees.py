"""Fusion by boosted trees, on top of a product of experts. One model serves all classes, so rare ones share in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Bools, Floats
from scenewise.context.base import Observation
from scenewise.fuse.evidence import Table
from scenewise.fuse.product import Product, fit_product
from scenewise.learn.forest import Forest, fit_forest
from scenewise.learn.linear import log_odds

_PRECISION = 30.0
_FEW_BOXES = 5
_MOST_ROWS = 150_000


@dataclass(frozen=True, eq=False)
class Trees:
    """The `forest` reads the detector's log odds and the cues of the `product`, whose bound holds for the sum too."""

    product: Product
    forest: Forest

    def fuse(self, seen: Observation, evidence: Mapping[str, Floats]) -> Floats:
        scores = seen.candidates.scores
        return self.product.fuse(
            seen, evidence, self.forest.predict(_inputs(scores, evidence, list(self.product.exponents)))
        )


def fit_trees(table: Table, experts: Sequence[str], rows: Bools) -> Trees:
    """Fit some rows' `quality`. AP weighs classes alike, so a rare class's boxes weigh more."""
    product = fit_product(table, experts, rows, standard_precision=_PRECISION)
    picked = np.flatnonzero(rows)
    picked = picked[:: -(-len(picked) // _MOST_ROWS)]
    scores, evidence = table.scores[picked], {name: table.evidence[name][picked] for name in experts}
    weights = (table.box_counts[table.class_ids[picked]] + _FEW_BOXES) ** -0.5
    x, logits = _inputs(scores, evidence, experts), product.unbounded(scores, evidence)
    return Trees(product, fit_forest(x, table.quality[picked], logits, weights / weights.mean()))


def _inputs(scores: Floats, evidence: Mapping[str, Floats], experts: Sequence[str]) -> Floats:
    return np.column_stack([log_odds(scores), *(evidence[name] for name in experts)])
