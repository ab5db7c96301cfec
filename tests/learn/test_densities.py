import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit
from scipy.stats import norm

from scenewise.learn.conditional import fit_conditional
from scenewise.learn.mdn import DensityNetwork, density_networks
from scenewise.learn.mixture import Rows
from scenewise.learn.regressions import cluster_weighted, mixture_of_experts, unconditional
from scenewise.learn.stump_density import stump_densities

LEARNERS = [density_networks, cluster_weighted, mixture_of_experts, stump_densities]


def one_each(x, y):
    return Rows(x, y, np.arange(len(y)))


def fit(learner, x, y, groups=None):
    each = np.arange(len(y))
    return fit_conditional(learner, x, y[:, None], each, each if groups is None else groups)


def two_components(path):
    """Return the least regularised fit with two components, and their order by intercept."""
    model = [model for model in path if len(model.spreads) == 2][-1]
    return model, np.argsort(model.lines[:, 0])


def two_lines(rng, x, second):
    return np.where(
        second, 1.5 - 0.5 * x + 0.4 * rng.normal(size=len(x)), -1.5 + 0.3 * x + 0.2 * rng.normal(size=len(x))
    )


def assert_two_lines(model, order):
    np.testing.assert_allclose(model.lines[order], [[-1.5, 0.3], [1.5, -0.5]], atol=0.06)
    np.testing.assert_allclose(model.spreads[order], [0.2, 0.4], atol=0.03)


def test_the_mixture_of_experts_recovers_its_gate_and_lines():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    y = two_lines(rng, x, rng.random(3000) < expit(0.5 + 2 * x))
    model, order = two_components(mixture_of_experts(one_each(x[:, None], y)))
    assert_two_lines(model, order)
    np.testing.assert_allclose(np.diff(model.gate[order], axis=0), [[0.5, 2, 0]], atol=0.2)


def test_cluster_weighted_regression_recovers_its_clusters_and_lines():
    rng = np.random.default_rng(0)
    second = rng.random(3000) < 0.3
    x = rng.normal(np.where(second, 1, -0.5), np.where(second, 0.5, 1))
    model, order = two_components(cluster_weighted(one_each(x[:, None], two_lines(rng, x, second))))
    assert_two_lines(model, order)
    grid = np.linspace(-2, 2.5, 10)
    joint = np.array([0.7 * norm.pdf(grid, -0.5, 1), 0.3 * norm.pdf(grid, 1, 0.5)])
    weights = np.exp(model.mixture(grid[:, None]).log_weights[order])
    np.testing.assert_allclose(weights, joint / joint.sum(axis=0), atol=0.05)


def test_the_unconditional_mixture_recovers_its_components():
    rng = np.random.default_rng(0)
    y = two_lines(rng, np.zeros(3000), rng.random(3000) < 0.3)
    model, order = two_components(unconditional(one_each(rng.normal(size=(3000, 4)), y)))
    found = model.mixture(np.zeros((1, 0)))
    parameters = np.hstack([np.exp(found.log_weights), found.means, found.spreads])[order]
    np.testing.assert_allclose(parameters, [[0.7, -1.5, 0.2], [0.3, 1.5, 0.4]], atol=0.03)


def test_the_network_recovers_a_density_that_bends_splits_and_widens():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 3000)
    share, upper, spread = expit(x), 3 + np.abs(x), 0.3 * np.exp(x / 3)
    y = np.where(rng.random(3000) < share, upper, 0) + spread * rng.normal(size=3000)
    truth = np.log(share * norm.pdf(y, upper, spread) + (1 - share) * norm.pdf(y, 0, spread))
    found = fit(density_networks, x[:1000, None], y[:1000]).log_densities(x[1000:, None], y[1000:, None])[:, 0]
    assert abs(np.mean(truth[1000:] - found)) < 0.06  # the Kullback-Leibler divergence


def test_the_gradient_of_the_network_matches_finite_differences():
    rng = np.random.default_rng(0)
    x, y, weights, parameters = rng.normal(size=(9, 2)), *rng.normal(size=(2, 9)), rng.normal(0, 0.4, 3 * 8 + 81)
    slow = approx_fprime(parameters, lambda at: DensityNetwork(at).mixture(x).widened(1.5).log_density(y) @ weights)
    np.testing.assert_allclose(DensityNetwork(parameters).gradient(x, y, weights, widening=1.5), slow, atol=1e-4)


def test_stumps_recover_steps_and_their_noise():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 3))
    y = 2.0 * (x[:, 0] > 0.5) - 1.0 * (x[:, 2] > -0.5) + 0.3 * rng.normal(size=2000)
    *_, model = stump_densities(one_each(x, y))
    corners = np.array([[-1, 0, -1], [1.5, 0, -1], [-1, 0, 1], [1.5, 0, 1]])
    np.testing.assert_allclose(model.mixture(corners).means[0], [0, 2, -1, 1], atol=0.08)
    assert model.spread == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_signal_is_found_in_a_wide_input_and_the_density_is_normalised(learner):
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=500)
    x = 50 + 20 * (np.outer(hidden, rng.normal(size=768)) + rng.normal(size=(500, 768)))
    y = 7 + 3 * hidden + rng.normal(size=500)
    density = fit(learner, x[:100], y[:100])
    truth = norm.logpdf(y, 7 + 3 * hidden)[100:].mean()
    assert density.log_densities(x[100:], y[100:, None]).mean() > truth - 0.45  # ignoring x loses 1.15
    grid = np.linspace(-80, 100, 4000)
    p = np.exp(density.log_densities(x[0], grid[:, None])[:, 0])
    assert np.trapezoid(p, grid) == pytest.approx(1, abs=1e-4)
    assert np.trapezoid(p * grid, grid) == pytest.approx(density.means(x[0]).item(), abs=1e-3)


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(("count", "dimensions"), [(10, 768), (60, 80)])
def test_a_useless_input_costs_little(learner, count, dimensions):
    rng = np.random.default_rng(0)
    unseen, losses = (rng.normal(size=(400, dimensions)), rng.normal(size=(400, 1))), []
    for _ in range(4):
        x, y = rng.normal(size=(count, dimensions)), rng.normal(size=count)
        losses.append(fit(None, x, y).log_densities(*unseen) - fit(learner, x, y).log_densities(*unseen))
    assert np.mean(losses) < 0.08


def test_no_input_or_group_is_on_both_sides_of_a_split():
    rng, seen = np.random.default_rng(0), []

    def spy(rows):
        seen.append(np.unique(rows.x[rows.owners].round(6), axis=0, return_counts=True)[1].tolist())
        return stump_densities(rows)

    # Each of 12 groups is two copies of one input, each with three values: a fit must see all six or none.
    x = np.tile(rng.normal(size=(12, 30)), (2, 1))
    fit_conditional(spy, x, rng.normal(size=(72, 1)), np.repeat(np.arange(24), 3), np.arange(24) % 12)
    assert seen == [[6] * 9] * 4 + [[6] * 12]


def test_an_input_counts_once_however_many_values_it_owns():
    y = np.array([[0.0]] * 50 + [[3.0]] * 2)
    density = fit_conditional(None, np.eye(3), y, np.array([0] * 50 + [1, 2]), np.arange(3))
    np.testing.assert_allclose(density.means(np.eye(3)), 2)


@pytest.mark.parametrize("learner", [*LEARNERS, None])
@pytest.mark.parametrize("case", ["one row", "constant x", "constant y", "one group", "one large group"])
def test_degenerate_rows_give_finite_densities(learner, case):
    rng = np.random.default_rng(0)
    count = 1 if case == "one row" else 60
    x = rng.normal(size=(count, 5)) * (case != "constant x") + 0.1
    y = rng.normal(size=count) * (case != "constant y") + 0.1
    groups = np.minimum(np.arange(count), {"one group": 0, "one large group": 3}.get(case, count))
    assert np.isfinite(fit(learner, x, y, groups).log_densities(np.full(5, 1e3), np.array([[0.1], [-50]]))).all()
