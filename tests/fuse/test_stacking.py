import numpy as np
import pytest
from scipy.special import expit, log_expit

from scenewise.detections import Detections, best_scores
from scenewise.errors import InputError
from scenewise.fuse.stacking import fit_stacker


def draw(weights, images):
    rng = np.random.default_rng(0)
    local, scene = rng.normal(0, 1.5, (2, images, len(weights)))
    truth = expit(weights[:, 0] * local + weights[:, 1] * scene + weights[:, 2])
    return expit(local), log_expit(scene), rng.random(truth.shape) < truth


def test_best_scores():
    found = Detections([[0, 0, 1, 1]] * 3, [0.2, 0.7, 0.4], [2, 2, 0], ("a", "b", "c"))
    np.testing.assert_array_equal(best_scores(found), [0.4, 0, 0.7])
    np.testing.assert_array_equal(best_scores(found[:0]), [0, 0, 0])


def test_each_class_recovers_its_own_weights():
    weights = np.array([[1.5, 0.3, -1], [0.5, 1.0, 0.5]])
    local, scene, present = draw(weights, 8000)
    stacker = fit_stacker(local, scene, present)
    np.testing.assert_allclose(stacker.weights, weights, atol=0.1)
    np.testing.assert_allclose(stacker.probabilities(local[3], scene[3]), stacker.probabilities(local, scene)[3])
    with pytest.raises(InputError, match="needs it"):
        stacker.probabilities(local, None)


def test_a_class_with_no_example_leans_on_the_others():
    local, _, present = draw(np.tile([2.0, 0, -1], (4, 1)), 500)
    local[:, 0], present[:, 0] = 0, False
    stacker = fit_stacker(local, None, present)
    assert stacker.weights[0, 0] == pytest.approx(2, abs=0.3)
    assert stacker.probabilities(np.zeros(4), None)[0] < 0.01 < 0.9 < stacker.probabilities(np.ones(4), None)[0]


def test_one_image_is_enough_for_finite_probabilities():
    local, scene = np.array([[0.0, 1.0]]), np.array([[-np.inf, 0.0]])
    assert np.isfinite(fit_stacker(local, scene, np.array([[1.0, 0.0]])).probabilities(local, scene)).all()


def test_a_class_in_every_training_image_is_not_taken_to_be_in_every_new_one():
    local = np.random.default_rng(0).uniform(0.5, 1, (60, 1))
    stacker = fit_stacker(local, np.zeros((60, 1)), np.ones((60, 1)))
    np.testing.assert_allclose(
        stacker.probabilities(np.array([[0.05], [0.9]]), np.zeros((2, 1))), [[0.05], [0.9]], atol=0.01
    )
