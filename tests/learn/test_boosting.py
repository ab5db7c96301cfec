import numpy as np
import pytest

from scenewise.learn.boosting import boost


def slow_boost(x, y, rounds, rate):
    """Every threshold of every column, by the formulas of Friedman, Hastie and Tibshirani."""
    classes = y.dtype == bool
    signs, total = 2.0 * y - 1, np.zeros(len(y))
    for _ in range(rounds):
        weights = np.exp(-signs * total) / np.where(y, y.sum(), (~y).sum()) if classes else np.ones(len(y))
        targets = signs if classes else y - total
        fits = [
            np.where(high, *(np.average(targets[side], weights=weights[side]) for side in (high, ~high)))
            for column in x.T
            for high in (column > value for value in np.unique(column)[:-1])
        ]
        total += rate * min(fits, key=lambda fit: weights @ (targets - fit) ** 2)
    return total


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("classes", [True, False])
def test_it_finds_the_stumps_that_enumeration_does(seed, classes):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 12, (300, 5)).astype(np.float32)
    y = np.sin(x[:, 0]) + x[:, 1] / 6 + rng.normal(size=300)
    y = y > 1.5 if classes else y
    np.testing.assert_allclose(boost(x, y, 6, rng, rate=0.7).predict(x), slow_boost(x, y, 6, 0.7), atol=1e-4)


def test_searching_some_rows_and_columns_learns_as_well():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(8000, 20))
    y = (x[:, :4] ** 2).sum(axis=1) > 3.4
    for options in ({}, {"columns": 8, "rows": 500}):
        stumps = boost(x[:4000], y[:4000], 150, rng, rate=0.5, **options)
        assert np.mean((stumps.predict(x[4000:]) > 0) == y[4000:]) > 0.93


@pytest.mark.parametrize("y", [[True], [True, True], [True, False]])
def test_too_little_data_gives_finite_sums(y):
    x = np.zeros((len(y), 3))
    assert np.isfinite(boost(x, np.array(y), 500, np.random.default_rng(0), rows=10).predict(x)).all()
