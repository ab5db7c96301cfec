from itertools import product

import numpy as np
import pytest
from scipy.special import expit

from scenewise.infer.scene_graph import infer


def enumerated(scene, table, patches, class_ids):
    scenes, classes, _ = table.shape
    totals = [np.zeros(scenes), np.zeros(classes), np.zeros(len(patches))]
    for c, states in product(range(scenes), product([False, True], repeat=len(patches))):
        on = np.array(states, dtype=bool)
        present = np.isin(np.arange(classes), class_ids[on]).astype(int)
        weight = scene[c] * table[c, np.arange(classes), present].prod() * np.where(on, patches, 1 - patches).prod()
        for total, state in zip(totals, (np.eye(scenes)[c], present, on), strict=True):
            total += weight * state
    return [total / totals[0].sum() for total in totals]


@pytest.mark.parametrize("seed", range(30))
def test_marginals_equal_enumeration(seed):
    rng = np.random.default_rng(seed)
    scenes, classes, count = rng.integers(1, 4), rng.integers(1, 4), seed % 7
    log_scene, log_table = rng.normal(0, 2, scenes), rng.normal(0, 2, (scenes, classes, 2))
    log_scene[1:][rng.random(scenes - 1) < 0.3] = -np.inf
    patches, class_ids = rng.normal(0, 3, count), rng.integers(classes, size=count)
    found = infer(log_scene, log_table, patches, class_ids)
    expected = enumerated(np.exp(log_scene), np.exp(log_table), expit(patches), class_ids)
    for ours, theirs in zip((np.exp(found.scene), expit(found.present), expit(found.patches)), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-8)


def test_a_thousand_classes_and_extreme_patches_keep_their_precision():
    patches, table = np.tile([-60.0, 60.0], 500), np.tile(np.log([0.8, 0.2]), (3, 1000, 1))
    found = infer(np.zeros(3), table, patches, np.arange(1000))
    np.testing.assert_allclose(found.patches, patches + np.log(0.25))
    np.testing.assert_allclose(found.present, found.patches)
