import numpy as np
import pytest
from scipy.stats import norm

from scenewise.context import location
from scenewise.context.base import LocationPrior, Observation, Scenes, placement
from scenewise.dataset import Dataset, Labels, Sample
from scenewise.detections import Detections

CLASSES = ("car", "once", "never")
MAKERS = [location.fit_mdn, location.fit_clusters, location.fit_mixture, location.fit_stumps]


def box(y, s):
    side = 100 * np.exp(s)
    return [50 - side / 2, 100 * y - side / 2, 50 + side / 2, 100 * y + side / 2]


def scenes(count, clutter=False):
    """A car's height is N(0.5 + 0.1 * gist[0], 0.04), and its log scale N(-2 + 0.3 * gist[1], 0.1)."""
    rng = np.random.default_rng(0)
    gists, samples = rng.normal(size=(count, 2)) * [2, 1], []
    for index, gist in enumerate(gists):
        boxes = [box(rng.normal(0.5 + 0.1 * gist[0], 0.04), rng.normal(-2 + 0.3 * gist[1], 0.1))]
        labels = Labels(boxes * 2, [0, 1]) if index == 0 else Labels(boxes, [0])
        if clutter:
            labels = Labels([*boxes, [5, 5, 5, 9], [0, 0, 99, 99]], [0] * 3, crowd=[False, False, True])
        samples.append(Sample(str(index), None, 100, 100, labels))
    return Scenes(Dataset(CLASSES, tuple(samples)), gists, np.arange(count))


@pytest.mark.parametrize("make", MAKERS)
def test_height_and_size_follow_the_gist(make):
    prior, gist = make(scenes(300)), np.array([1.0, -1.0])
    assert isinstance(prior, LocationPrior)
    places = np.random.default_rng(1).normal([0.6, -2.3], [0.04, 0.1], (500, 2))
    truth = norm.logpdf(places, [0.6, -2.3], [0.04, 0.1])
    np.testing.assert_allclose(prior.log_densities(gist, 0, places).mean(axis=0), truth.mean(axis=0), atol=0.3)


def test_the_fixed_prior_ignores_the_gist():
    prior, places = location.fit_fixed(scenes(600)), np.array([[0.5, -2], [0.7, -2.3]])
    found = prior.log_densities(np.array([3, 3]), 0, places)
    np.testing.assert_array_equal(found, prior.log_densities(np.array([-3, 0]), 0, places))
    np.testing.assert_allclose(found, norm.logpdf(places, [0.5, -2], np.hypot([0.2, 0.3], [0.04, 0.1])), atol=0.15)


def test_evidence_is_the_log_densities_and_flat_for_a_rare_class():
    prior, gist = location.fit_mixture(scenes(30)), np.zeros(2)
    found = Detections([box(0.2, -2), box(0.5, -2), box(0.9, -1), [3, 3, 3, 3]], [0.5] * 4, [1, 0, 2, 0], CLASSES)
    evidence = prior.evidence(Observation(100, 100, gist, found))
    np.testing.assert_allclose(evidence[1::2], prior.log_densities(gist, 0, placement(found.xyxy[1::2], 100, 100)))
    assert np.isfinite(evidence).all() and not evidence[::2].any()
    assert prior.evidence(Observation(100, 100, gist, found[:0])).shape == (0, 2)


def test_crowds_and_empty_boxes_teach_nothing():
    plain, cluttered = (location.fit_fixed(scenes(30, clutter)) for clutter in (False, True))
    question = np.zeros(2), 0, np.array([[0.5, -2]])
    np.testing.assert_array_equal(plain.log_densities(*question), cluttered.log_densities(*question))


@pytest.mark.parametrize("count", [0, 1])
def test_next_to_no_images_give_a_flat_prior(count):
    assert not location.fit_mdn(scenes(count)).log_densities(np.zeros(2), 0, np.ones((3, 2))).any()
