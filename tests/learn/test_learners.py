import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.special import expit

from scenewise.learn.descent import cycle, descend, orthogonalised
from scenewise.learn.folds import deal, group_alike, thumbnail
from scenewise.learn.linear import fit_logistic, fit_ridge


@pytest.mark.parametrize("shape", [(40, 5), (15, 60)])
def test_ridge_leave_one_out_equals_really_leaving_out(shape):
    rng = np.random.default_rng(0)
    x = rng.normal(size=shape)
    y = x[:, :1] * 2 + rng.normal(size=(len(x), 1)) + 3
    ridge, unseen = fit_ridge(x, y)

    # The normal equations reveal which penalty was chosen.
    centred = x - x.mean(0)
    penalty = np.median(centred.T @ (y - ridge.predict(x)) / ridge.weights)
    for row in range(len(x)):
        a, b = np.delete(x, row, 0), np.delete(y, row, 0)
        c = a - a.mean(0)
        weights = np.linalg.solve(c.T @ c + penalty * np.eye(shape[1]), c.T @ b)
        assert unseen[row] == pytest.approx((x[row] - a.mean(0)) @ weights + b.mean(0), abs=1e-3)
    assert ridge.errors == pytest.approx(np.sqrt(np.mean((y - unseen) ** 2)))


def test_logistic_agrees_with_a_general_optimiser():
    rng = np.random.default_rng(1)
    x, offset = rng.normal(size=(300, 3)) * [1, 10, 0.1], rng.normal(size=300)
    y = rng.binomial(10, expit(x @ [1, -0.3, 2] + offset)) / 10
    prior, precision = np.array([3.0, 2, 0]), np.array([0.1, 1, 5])

    def cost(w):
        z = x @ w + offset
        return np.sum(y * np.logaddexp(0, -z) + (1 - y) * np.logaddexp(0, z)) + precision @ (w - prior) ** 2 / 2

    np.testing.assert_allclose(fit_logistic(x, y, prior, precision, offset), minimize(cost, np.zeros(3)).x, atol=1e-4)


@pytest.mark.parametrize("shape", [(2, 8, 40), (1, 40, 8)])
def test_orthogonalising_keeps_the_directions_and_levels_their_sizes(shape):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    u, _, vt = torch.linalg.svd(matrices, full_matrices=False)
    np.testing.assert_allclose(u.mT @ orthogonalised(matrices) @ vt.mT, torch.eye(8).expand(shape[0], 8, 8), atol=0.35)


@pytest.mark.parametrize("bfloat16", [False, True])
def test_descent_recovers_a_convolution(bfloat16):
    torch.manual_seed(0)
    truth, pupil, x = torch.nn.Conv2d(3, 4, 3), torch.nn.Conv2d(3, 4, 3), torch.randn(4, 3, 9, 9)
    wanted = truth(x).detach()
    assert list(descend(pupil, lambda _: (pupil(x) - wanted).square().mean(), cycle(250), bfloat16))[-1] == 250
    np.testing.assert_allclose(pupil.weight.detach(), truth.weight.detach(), atol=0.02)


def noise(rng, count):
    return list(rng.integers(256, size=(count, 24, 24, 3), dtype=np.uint8))


def test_copies_mirrors_and_one_origin_share_a_group():
    images = noise(np.random.default_rng(0), 60)
    images[40], images[50] = images[3] // 2, images[3][:, ::-1]
    origins = [str(index) for index in range(60)]
    origins[9] = origins[8]
    groups = group_alike(np.array([thumbnail(image) for image in images]), origins)
    assert groups[3] == groups[40] == groups[50]
    assert groups[8] == groups[9]
    assert len(set(groups)) == 57


def test_one_camera_is_cut_into_stretches():
    frames = np.array([thumbnail(noise(np.random.default_rng(0), 1)[0])] * 100)
    assert group_alike(frames, [str(index) for index in range(100)]).tolist() == np.repeat(range(10), 10).tolist()


@pytest.mark.parametrize("seed", range(10))
def test_folds_are_even_keep_groups_whole_and_leave_a_rare_class_to_training(seed):
    rng = np.random.default_rng(seed)
    groups = np.unique(rng.integers(150, size=200), return_inverse=True)[1]
    presence = np.column_stack([rng.random((200, 2)) < [0.6, 0.2], np.arange(200) < 3])
    folds = deal(groups, presence, 5, rng)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    assert np.ptp(np.bincount(folds)) <= 4
    assert 0 not in folds[:3]


def test_many_copies_of_a_few_images_are_never_parted():
    thumbnails = np.array([thumbnail(image) for image in noise(np.random.default_rng(0), 5)] * 20)
    assert group_alike(thumbnails, [str(index) for index in range(100)]).tolist() == list(range(5)) * 20
