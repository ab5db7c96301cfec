import numpy as np
import pytest
from scipy.special import expit, logit

from scenewise.context.base import Observation
from scenewise.dataset import Labels
from scenewise.detections import Detections
from scenewise.fuse.calibration import best_threshold, calibrate
from scenewise.fuse.evidence import HeldOut, tabulate
from scenewise.fuse.product import fit_product
from scenewise.fuse.selection import choose_product, cross_checked
from scenewise.metrics.evaluation import mean_ap

BOXES = np.arange(12)[:, None] * [20, 0, 20, 0] + np.array([0, 0, 10, 10])


def images(count, strength, seed=0):
    """A box is true with log odds of 2 * the detector's - 1 + strength * the `telling` cue."""
    rng = np.random.default_rng(seed)
    result = []
    for group in range(count):
        logits, telling, noise = rng.normal(size=(3, 12))
        true = rng.random(12) < expit(2 * logits - 1 + strength * telling)
        found = Detections(BOXES, expit(logits), [0] * 12, ("a", "rare"))
        evidence = {"noise": noise[:, None], "telling": telling[:, None]}
        result.append(
            HeldOut(Labels(BOXES[true], [0] * true.sum()), Observation(240, 10, np.zeros(0), found), evidence, group)
        )
    return result


def test_the_product_recovers_known_exponents():
    table = tabulate(images(1500, 0.3))
    product = fit_product(table, ["telling", "noise"], np.ones(len(table.hit), dtype=bool))
    recovered = [product.gamma, *product.exponents["telling"], *product.exponents["noise"]]
    np.testing.assert_allclose(recovered, [2, 0.3, 0], atol=0.07)


def test_context_that_helps_is_chosen_and_its_gain_shows():
    held_out = images(80, 1.5)
    assert list(choose_product(held_out).exponents) == ["telling"]
    truths = [image.labels for image in held_out]
    assert mean_ap(truths, cross_checked(held_out))[0] > mean_ap(truths, [i.candidates for i in held_out])[0] + 0.05


def test_noise_is_almost_never_chosen():
    assert sum(choose_product(images(40, 0, seed)) is not None for seed in range(20)) <= 1


def test_context_cannot_hide_a_confident_box():
    table = tabulate(images(200, 3))
    product = fit_product(table, ["telling"], np.ones(len(table.hit), dtype=bool))
    scores = np.array([0.95, 0.8, 0.002])
    damning = product.logits(scores, {"telling": np.full((3, 1), -1000.0)})
    drops = product.alone[0] * logit(scores) + product.alone[1] - damning
    np.testing.assert_allclose(drops[:2], 1)
    assert 3 < drops[2] <= 5


def test_calibration_recovers_the_true_probabilities_and_keeps_the_order():
    calibration = calibrate(tabulate(images(1000, 0)))
    logits = np.linspace(-3, 3, 50)
    p = calibration.probabilities(expit(logits), np.zeros(50, dtype=int))
    np.testing.assert_allclose(p, expit(2 * logits - 1), atol=0.025)
    assert (np.diff(p) > 0).all()
    assert 0.2 < calibration.thresholds[0] < 0.55
    assert calibration.thresholds[1] == calibration.thresholds[0]  # the class with no boxes takes the common one


@pytest.mark.parametrize("seed", range(10))
def test_no_threshold_has_a_better_f1(seed):
    rng = np.random.default_rng(seed)
    scores = rng.integers(1, 15, 60) / 15
    hit = rng.random(60) < scores

    def f1(threshold):
        return 2 * hit[scores >= threshold].sum() / ((scores >= threshold).sum() + 40)

    assert f1(best_threshold(scores, hit, 40)) == max(map(f1, scores))
