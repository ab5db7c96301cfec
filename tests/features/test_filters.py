import numpy as np
import pytest
from scipy.ndimage import correlate

import scenewise as sw
from scenewise.features import masks
from scenewise.features.filters import filtered, impulse_responses
from scenewise.features.pyramid import Pyramid


def written_out():
    y, x = np.mgrid[-1:2, -1:2]
    derivatives = [(x * np.cos(t) + y * np.sin(t)) * np.exp(-(x**2 + y**2) / 0.75) for t in np.arange(6) * np.pi / 6]
    laplacian = np.array([[-0.5, -1, -0.5], [-1, 6, -1], [-0.5, -1, -0.5]])
    line, edge = np.outer([-1, 2, -1], np.ones(5)), np.outer([-1, 0, 1], np.ones(7))
    corner = np.outer([-1, -1, 0, 1, 1], [-1, -1, 0, 1, 1])
    bank = [np.ones((1, 1)), *derivatives, laplacian, line, line.T, edge, edge.T, corner]
    return np.array([np.pad(f / np.linalg.norm(f), [[(7 - n) // 2] * 2 for n in f.shape]) for f in bank])


def slow_cut(grey, left, top, step, width, height):
    while step >= 2:
        grey = np.pad(grey, [(0, n % 2) for n in grey.shape], mode="edge")
        grey = grey.reshape(len(grey) // 2, 2, -1, 2).mean(axis=(1, 3))
        left, top, step = left / 2, top / 2, step / 2

    def weights(start, count):
        centres = start + (np.arange(count) + 0.5) * step - 0.5
        triangle = np.maximum(max(step, 1) - np.abs(np.arange(-200, 200) - centres[:, None]), 0)
        return triangle / triangle.sum(axis=1, keepdims=True)

    mirrored = np.pad(grey, 200, mode="symmetric")[:400, :400]
    return weights(top, height) @ mirrored @ weights(left, width).T


def test_the_filters_are_the_written_ones():
    bank = written_out()
    np.testing.assert_allclose(impulse_responses(), bank, atol=1e-6)
    np.testing.assert_allclose(bank[1:].sum(axis=(1, 2)), 0, atol=1e-9)
    grey = np.random.default_rng(0).uniform(0, 255, (21, 38)).astype(np.float32)
    np.testing.assert_allclose(filtered(grey), [correlate(grey, f)[3:-3, 3:-3] for f in bank], atol=1e-3)


@pytest.mark.parametrize("seed", range(20))
def test_a_cut_is_a_triangle_filter_on_the_mirrored_image(seed):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(0, 256, (*rng.integers(1, 60, 2), 3), dtype=np.uint8)
    part = (*rng.uniform(-30, 30, 2), 2 ** rng.uniform(-1.5, 3), *rng.integers(1, 40, 2).tolist())
    expected = slow_cut(pixels @ np.array([77, 150, 29]) / 256, *part)
    np.testing.assert_allclose(Pyramid(pixels).cut(*part), expected, atol=1e-3)


@pytest.mark.parametrize("size", [(5, 6), (8, 23), (64, 7)])
def test_the_masks_differ_and_none_is_empty(size):
    pictures = np.zeros((masks.COUNT, *size), bool)
    for picture, parts in zip(pictures, masks.masks(*size), strict=True):
        for value, (top, left, bottom, right) in zip((True, False), parts, strict=True):
            picture[top:bottom, left:right] = value
    assert pictures.any(axis=(1, 2)).all() and len(np.unique(pictures, axis=0)) == 30


def test_the_gists_are_block_energies():
    grey = np.random.default_rng(0).integers(0, 256, (128, 128), dtype=np.uint8)
    energy = np.array([correlate(grey.astype(float), f, mode="reflect") for f in written_out()]) ** 2
    blocks = energy.reshape(13, 4, 32, 4, 32).mean(axis=(2, 4))
    np.testing.assert_allclose(sw.gist(grey, "filters").reshape(13, 2, 4, 4)[:, 0], np.log1p(blocks), atol=1e-4)
    slides = sw.gist(grey, "filters-slides").reshape(12, 30)
    np.testing.assert_allclose(slides[:, 0], energy[:12].mean(axis=(1, 2)), rtol=1e-4)
    np.testing.assert_allclose(slides[:, 12:28], blocks[:12].reshape(12, 16), rtol=1e-4)
