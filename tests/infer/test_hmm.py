import itertools

import numpy as np
import pytest
from scipy.special import log_softmax, logsumexp

from scenewise.infer.hmm import filter_forward, filter_step, smooth


def random_model(seed, loudness):
    rng = np.random.default_rng(seed)
    frames, states = rng.integers(1, 6), rng.integers(1, 4)
    allowed = (rng.random((states, states)) < 0.6) | np.eye(states, dtype=bool)
    transition = log_softmax(np.where(allowed, rng.normal(size=(states, states)), -np.inf), axis=1)
    return rng.normal(size=(frames, states)) * loudness, transition, log_softmax(rng.normal(size=states))


def enumerated(likelihood, transition, start):
    frames, states = likelihood.shape
    paths = np.array(list(itertools.product(range(states), repeat=frames)))
    weights = start[paths[:, 0]] + likelihood[np.arange(frames), paths].sum(axis=1)
    weights += transition[paths[:, :-1], paths[:, 1:]].sum(axis=1)
    marginals = [[logsumexp(weights[paths[:, t] == state]) for state in range(states)] for t in range(frames)]
    return np.array(marginals) - logsumexp(weights)


@pytest.mark.parametrize("loudness", [1, 3000])
def test_filtering_and_smoothing_equal_enumeration(loudness):
    for seed in range(25):
        likelihood, transition, start = model = random_model(seed, loudness)
        so_far = [enumerated(likelihood[: t + 1], transition, start)[-1] for t in range(len(likelihood))]
        np.testing.assert_allclose(filter_forward(*model), so_far, atol=1e-8)
        np.testing.assert_allclose(smooth(*model), enumerated(*model), atol=1e-8)
        for t in range(1, len(likelihood)):
            np.testing.assert_allclose(filter_step(so_far[t - 1], likelihood[t], transition), so_far[t], atol=1e-8)


def test_no_frames_give_no_rows():
    assert smooth(np.zeros((0, 2)), np.log(np.full((2, 2), 0.5)), np.log([0.5, 0.5])).shape == (0, 2)
