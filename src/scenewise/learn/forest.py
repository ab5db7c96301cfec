"""Boosted trees: fitted by LightGBM, and kept as plain arrays so that running them needs only Numba."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.lanes import kernel

_ROUNDS = 300
# Random cuts make the sum smooth, which does better than the best cuts when true boxes are few.
_SETTINGS = {
    "objective": "cross_entropy",
    "num_leaves": 15,
    "learning_rate": 0.05,
    "extra_trees": True,
    "feature_fraction": 0.5,
    "min_data_in_leaf": 30,
    "min_sum_hessian_in_leaf": 1,
    "lambda_l2": 10,
    "max_bin": 63,
    "use_missing": False,
    "num_threads": 1,
    "force_row_wise": True,
    "verbose": -1,
}


@dataclass(frozen=True, eq=False)
class Forest:
    """Each tree's nodes in preorder, from its entry in `roots` on.

    A node with a negative feature is a leaf, and adds its value. Any other leads to the next node if the feature is at
    most its value, and otherwise to its entry in `rights`.
    """

    roots: Ints
    features: Ints
    values: Floats
    rights: Ints

    def __post_init__(self) -> None:
        forks, count = np.flatnonzero(self.features >= 0), len(self.features)
        if (
            not self.features.shape == self.values.shape == self.rights.shape == (count,)
            or self.roots.ndim != 1
            or self.features.min(initial=0) < -1
            or ((self.roots < 0) | (self.roots >= count)).any()
            or ((self.rights[forks] <= forks) | (self.rights[forks] >= count)).any()
        ):
            raise ValueError("a tree leads outside itself")  # the kernel checks no bounds

    def predict(self, x: Floats) -> Floats:
        """Return the sum of the trees for x (n, features)."""
        if self.features.max(initial=-1) >= x.shape[1]:
            raise ValueError("a tree reads a feature that is not there")
        roots, features, rights = (np.asarray(column, np.int32) for column in (self.roots, self.features, self.rights))
        return _sums(np.ascontiguousarray(x, np.float64), roots, features, np.asarray(self.values, np.float64), rights)


def fit_forest(x: Floats, y: Floats, logits: Floats, weights: Floats) -> Forest:
    """Fit what to add to `logits` so that their sigmoid is `y`, which may be fractions."""
    import lightgbm  # imported here, since running a model never needs it

    booster = lightgbm.train(_SETTINGS, lightgbm.Dataset(x, y, weight=weights, init_score=logits), _ROUNDS)
    nodes: list[list[Any]] = []

    def add(node: dict[str, Any]) -> int:
        position = len(nodes)
        nodes.append([node.get("split_feature", -1), node.get("threshold", node.get("leaf_value")), 0])
        if "split_feature" in node:
            add(node["left_child"])
            nodes[position][2] = add(node["right_child"])
        return position

    roots = [add(tree["tree_structure"]) for tree in booster.dump_model()["tree_info"]]
    features, values, rights = np.reshape(nodes, (-1, 3)).T
    return Forest(np.array(roots, np.int32), features.astype(np.int32), values.copy(), rights.astype(np.int32))


@kernel
def _sums(x: Floats, roots: Ints, features: Ints, values: Floats, rights: Ints) -> Floats:
    sums = np.zeros(len(x))
    for root in roots:
        for row in range(len(x)):
            node = root
            while features[node] >= 0:
                node = node + 1 if x[row, features[node]] <= values[node] else rights[node]
            sums[row] += values[node]
    return sums
