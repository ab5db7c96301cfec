from itertools import permutations

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from scenewise.errors import InputError
from scenewise.metrics.curves import auc, best_f1, precision_recall, recall_at_eer, roc


def tied_case(seed: int, count: int) -> tuple[np.ndarray, np.ndarray, int]:
    rng = np.random.default_rng(seed)
    hit = rng.permutation(np.append([True, False], rng.random(count - 2) < 0.5))
    return rng.choice([-np.inf, -1, 0, 0.5, 3], count), hit, int(hit.sum() + rng.integers(4))


@pytest.mark.parametrize("seed", range(10))
def test_curves_and_f1_equal_trying_every_threshold(seed):
    scores, hit, total = tied_case(seed, 30)
    thresholds = sorted(set(scores), reverse=True)
    precision = [hit[scores >= least].mean() for least in thresholds]
    recall = [hit[scores >= least].sum() / total for least in thresholds]
    curve = precision_recall(scores, hit, total)
    assert curve.thresholds.tolist() == thresholds
    np.testing.assert_allclose([curve.precision, curve.recall], [precision, recall])
    assert best_f1(curve) == pytest.approx(
        max(2 * p * r / (p + r) for p, r in zip(precision, recall, strict=True) if p)
    )

    rates = roc(scores, hit)
    for rate, side in ((rates.true_positive_rate, hit), (rates.false_positive_rate, ~hit)):
        np.testing.assert_allclose(rate, [0, *((scores[side] >= least).mean() for least in thresholds)])
    assert auc(rates) == pytest.approx(mannwhitneyu(scores[hit], scores[~hit]).statistic / hit.sum() / (~hit).sum())


@pytest.mark.parametrize("seed", range(20))
def test_equal_error_is_the_mean_crossing_over_every_order_of_the_ties(seed):
    scores, hit, total = tied_case(seed, 6)
    crossings = []
    for order in permutations(range(6)):
        verdicts = [hit[i] for i in sorted(order, key=lambda i: -scores[i])] + [False] * total
        points = [(sum(verdicts[:kept]) / kept, sum(verdicts[:kept]) / total) for kept in range(1, len(verdicts))]
        crossings.append(max(recall for precision, recall in points if precision == recall))
    assert recall_at_eer(precision_recall(scores, hit, total)) == pytest.approx(np.mean(crossings))


def test_a_curve_that_stops_short_gets_its_last_recall():
    assert recall_at_eer(precision_recall([0.9, 0.8, 0.7], [True, False, True], 10)) == 0.2


def test_no_boxes_score_zero_and_nothing_to_find_is_undefined():
    assert recall_at_eer(precision_recall([], [], 3)) == best_f1(precision_recall([], [], 3)) == 0
    nothing = precision_recall([0.5], [False], 0)
    one_sided = [auc(roc([0.2, 0.7], [side, side])) for side in (True, False)]
    assert np.isnan([recall_at_eer(nothing), best_f1(nothing), *one_sided, auc(roc([], []))]).all()


@pytest.mark.parametrize(
    ("scores", "hit", "message"),
    [([1, 2], [True], "one verdict for each"), ([np.nan], [True], "not a number"), ([1, 2], [True, True], "only 1")],
)
def test_impossible_curves_are_refused(scores, hit, message):
    with pytest.raises(InputError, match=message):
        precision_recall(scores, hit, 1)
