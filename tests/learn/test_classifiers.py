from functools import partial

import numpy as np
import pytest
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.naive_bayes import GaussianNB

from scenewise.learn.classifier import fit_classifier
from scenewise.learn.committee import fit_committee
from scenewise.learn.gaussians import fit_mixtures
from scenewise.learn.latent import latent_classes

LEARNERS = [fit_mixtures, partial(fit_mixtures, components=3), fit_committee]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def blobs(rng, count, rows):
    labels = rng.choice(count, rows, p=np.arange(1, count + 1) / np.arange(count + 1).sum())
    return 1.5 * np.eye(count, 4)[labels] + rng.normal(size=(rows, 4)) * (1 + 0.2 * labels[:, None]), labels


def test_one_component_is_naive_bayes(rng):
    x, labels = blobs(rng, 3, 6000)
    theirs = GaussianNB().fit(x, labels)
    ours = fit_mixtures(x, labels, 3).scores(x) + np.log(theirs.class_prior_)
    np.testing.assert_allclose(ours, theirs.predict_joint_log_proba(x), rtol=0.02)
    tempered = fit_classifier(fit_mixtures, x, labels, 3, np.arange(len(x)))
    assert tempered.power == pytest.approx(1, abs=0.06)
    np.testing.assert_allclose(np.exp(tempered.log_probabilities(x)), theirs.predict_proba(x), atol=0.03)


def test_a_mixture_recovers_its_components(rng):
    means, spreads = np.array([[-3.0, 0], [3, 2]]), np.array([[1.0, 2], [1.5, 1]])
    which = (rng.random(8000) < 0.7).astype(int)
    x = rng.normal(means[which], spreads[which])
    fitted = fit_mixtures(x, np.zeros(len(x), dtype=int), 1, components=2)
    order = fitted.components.means[:, 0].argsort()
    np.testing.assert_allclose(fitted.components.means[order], means, atol=0.1)
    np.testing.assert_allclose(fitted.components.variances[order] ** 0.5, spreads, atol=0.1)
    np.testing.assert_allclose(np.exp(fitted.components.log_weights[order]), [0.3, 0.7], atol=0.02)
    theirs = GaussianMixture(2, covariance_type="diag", random_state=0).fit(x)
    assert fitted.scores(x).mean() == pytest.approx(theirs.score(x), abs=0.005)


def test_tempering_undoes_a_feature_that_is_counted_fifty_times(rng):
    labels = rng.integers(2, size=3000)
    x = np.repeat(rng.normal(labels - 0.5)[:, None], 50, axis=1)
    classifier = fit_classifier(fit_mixtures, x, labels, 2, np.arange(len(x)))
    assert classifier.power == pytest.approx(1 / 50, rel=0.1)
    assert np.exp(classifier.log_probabilities(np.ones(50))[1]) == pytest.approx(expit(1), abs=0.03)


@pytest.mark.parametrize("learn", LEARNERS)
def test_near_duplicates_do_not_vouch_for_each_other(rng, learn):
    groups = np.repeat(np.arange(60), 6)
    x, labels, new = rng.normal(size=(60, 100))[groups], groups % 2, rng.normal(size=(200, 100))

    def confidence(groups):
        return np.exp(fit_classifier(learn, x, labels, 2, groups).log_probabilities(new)).max(axis=1).mean()

    assert confidence(groups) < 0.65 < 0.75 < confidence(np.arange(len(x)))


@pytest.mark.parametrize("count", [2, 4])
def test_stumps_do_as_well_as_a_peers(rng, count):
    (x, labels), (new, truth) = blobs(rng, count, 1500), blobs(rng, count, 3000)
    ours = fit_classifier(fit_committee, x, labels, count, np.arange(len(x))).log_probabilities(new)
    theirs = np.log(HistGradientBoostingClassifier(max_depth=1).fit(x, labels).predict_proba(new))
    assert ours[np.arange(3000), truth].mean() > theirs[np.arange(3000), truth].mean() - 0.02


@pytest.mark.parametrize("learn", LEARNERS)
@pytest.mark.parametrize("labels", [[1], [0, 2], [0] * 40 + [1]])
@pytest.mark.parametrize("spread", [0, 1])
def test_degenerate_rows_give_proper_probabilities(rng, learn, labels, spread):
    x = 5 + spread * rng.normal(size=(len(labels), 3))
    for groups in (np.arange(len(x)), np.full(len(x), 7)):
        logs = fit_classifier(learn, x, np.array(labels), 3, groups).log_probabilities(rng.normal(size=3))
        assert np.isfinite(logs).all() and np.exp(logs).sum() == pytest.approx(1)


@pytest.mark.parametrize("count", [1, 3, 6])
def test_latent_classes_and_their_number_are_recovered(rng, count):
    truth = rng.integers(count, size=600)
    x = 4 * np.eye(count, 10)[truth] + rng.normal(size=(600, 10))
    flags = 1.0 * (rng.random((600, 12)) < np.where(np.arange(12) // 2 == truth[:, None], 0.8, 0.05))
    found = latent_classes(x, flags, np.arange(600))
    assert found.max() + 1 == count and adjusted_rand_score(truth, found) > 0.95


def test_clusters_that_say_nothing_of_the_flags_are_not_classes(rng):
    x = 6 * np.eye(4)[rng.integers(4, size=400)] + rng.normal(size=(400, 4))
    assert not latent_classes(x, 1.0 * (rng.random((400, 8)) < 0.3), np.arange(400)).any()
