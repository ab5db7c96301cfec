import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from scenewise.learn.discriminant import fit_discriminant
from scenewise.places.continuity import Continuity, labelled_walk, look_walked
from scenewise.places.copies import with_copies
from scenewise.places.kernel import fit_kernel
from scenewise.places.labeller import fit_labeller
from scenewise.places.route import fit_route, log_shares, tempered
from scenewise.places.stretches import stretches, thinned, visits


def test_the_discriminant_equals_scikit_learns():
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    x = rng.normal(size=(3, 6))[labels] + rng.normal(size=(90, 6)) @ rng.normal(size=(6, 6))
    peer = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.3 / 1.3).fit(x, labels)
    ours = fit_discriminant(x, labels, 3).scores(x)
    np.testing.assert_allclose(softmax(1.3 * ours, axis=1), peer.predict_proba(x), atol=1e-4)


def test_the_kernel_learner_equals_scikit_learns_and_is_chosen_for_labels_with_several_looks():
    from sklearn.kernel_ridge import KernelRidge

    rows = np.arange(60)
    angles, labels = rows % 4 * np.pi / 2 + np.random.default_rng(0).normal(0, 0.1, 60), rows % 2
    x = np.column_stack([np.cos(angles), np.sin(angles)])
    peer = KernelRidge(0.1, kernel="rbf", gamma=0.5).fit(x, labels - 0.5).predict(x) + 0.5
    np.testing.assert_allclose(fit_kernel(x, labels, 2).scores(x)[:, 1], peer, atol=1e-4)
    _, held_out, _ = fit_labeller("auto", None, x[None], labels, rows)
    assert (held_out[0].argmax(axis=1) == labels).all()


def test_thinning_keeps_every_label():
    labels = np.repeat([0, 1, 2], [900, 1, 99])
    assert np.bincount(labels[thinned(labels, 100)]).tolist() == [90, 1, 10]


def test_a_route_recovers_how_long_visits_last_and_where_they_lead():
    steps = np.random.default_rng(0).random(20000) < 0.1
    labels = np.cumsum(steps) % 6
    transition = np.exp(fit_route(labels, np.zeros(len(labels), bool), log_shares(labels)).log_transition)
    np.testing.assert_allclose(transition.sum(axis=1), 1)
    np.testing.assert_allclose(transition.diagonal(), 0.9, atol=0.02)
    onward, skipping, far, _, back = transition[0, 1:]
    assert onward > back > skipping > 10 * far > 0


def test_a_cut_says_nothing_about_where_a_place_leads():
    labels = np.repeat([0, 1, 2], 10)
    route = fit_route(labels, np.diff(labels, prepend=-1) != 0, log_shares(labels))
    assert route.log_transition[0, 1] == pytest.approx(route.log_transition[0, 2])


@pytest.mark.parametrize("boast", [0.5, 3])
def test_tempering_undoes_a_known_exaggeration(boast):
    rng = np.random.default_rng(1)
    truth, cuts = np.cumsum(rng.random(600) < 0.05) % 3, np.zeros(600, bool)
    route = fit_route(truth, cuts, log_shares(truth))
    likelihood = rng.normal(np.eye(3)[truth])  # for unit Gaussians about the corners, the reading itself
    route = tempered(route, log_softmax(boast * likelihood + route.log_prior, axis=1)[None], truth)
    assert 0.6 < route.filter_power * boast < 1.6
    assert 0.6 < route.smooth_power * boast < 1.6


def test_stretches_span_borders_but_not_cuts_and_keep_repeated_visits_whole():
    labels = np.repeat([0, 1, 2, 3, 4, 3, 4, 3], 10)
    cuts = np.isin(np.arange(80), [0, 20])
    groups = stretches(labels, cuts, visits(labels, cuts))
    assert groups[9] == groups[10]
    assert groups[19] != groups[20]
    assert [len(set(visit)) for visit in groups.reshape(8, 10)] == [4, 4, 4, 1, 4, 1, 4, 1]


def test_only_a_walk_is_continuous():
    def is_walk(gists):
        continuity = Continuity()
        for gist in gists / np.linalg.norm(gists, axis=1, keepdims=True):
            continuity.see(gist)
        return continuity.is_walk()

    rng = np.random.default_rng(0)
    walk = np.lib.stride_tricks.sliding_window_view(rng.normal(size=(70, 40)), 6, axis=0).sum(axis=2)
    assert is_walk(walk)
    assert is_walk(np.repeat(walk, 3, axis=0))
    assert not is_walk(rng.permutation(walk))
    assert not is_walk(np.repeat(rng.normal(size=(4, 40)), 20, axis=0) + rng.normal(size=(80, 40)))


@pytest.mark.parametrize("shape", [(1, 1, 3), (30, 41, 3), (2, 900, 3)])
def test_copies_are_images_and_the_last_is_dark(shape):
    same, aside, dark = with_copies(np.full(shape, 200, np.uint8), np.random.default_rng(0))
    assert same.shape == shape
    assert (aside == 200).all()
    assert dark.dtype == np.uint8
    assert dark.mean() < 120


def test_a_faint_walk_counts_in_a_csv_but_photographs_sorted_by_label_are_not_learned_as_one():
    rng, labels, cuts = np.random.default_rng(0), np.arange(2000) // 10, np.arange(2000) == 0
    noise = rng.normal(size=(2000, 64)) / 8
    walk, heap = noise + 0.07 * np.roll(noise, 1, axis=0), noise + rng.normal(size=(200, 64))[labels] / 8
    assert look_walked([walk])
    assert not look_walked([walk], 0.7)
    assert labelled_walk(walk, cuts, list(map(str, labels)))
    assert not labelled_walk(heap, cuts, list(map(str, labels)))
