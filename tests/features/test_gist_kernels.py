"""Each kernel of the Fourier gists, beside a slow and obvious twin."""

import itertools

import numpy as np
import pytest
from pyrtools.pyramids import SteerablePyramidFreq

import scenewise as sw
from scenewise.features import bands
from scenewise.features.fourier import block_means, centred_spectrum, sampled
from scenewise.features.grids import frequencies, uncentred
from scenewise.features.prefilter import prefiltered, product
from scenewise.features.resampling import grey_square
from scenewise.features.steerable import Steerable

# Every radix, primes that need Bluestein's way, and sides under, at and over one strip.
SHAPES = [(1, 1), (2, 3), (16, 15), (17, 64), (40, 77), (29, 101), (97, 26), (46, 57), (320, 31), (1, 211), (150, 1)]


def mirror(positions, length):
    positions = np.asarray(positions) % (2 * length)
    return np.where(positions < length, positions, 2 * length - 1 - positions)


def slow_frequencies(height, width):
    v, u = ((np.arange(n) + -(-n // 2)) % n - n / 2 for n in (height, width))
    return u[None, :], v[:, None]


def slow_filter(plane, gains):
    return np.fft.ifft2(np.fft.fft2(plane) * gains)


def slow_blocks(response, margin, blocks):
    modulus = np.abs(response)[margin : response.shape[0] - margin, margin : response.shape[1] - margin]
    rows, columns = (
        [slice(b * n // blocks, max((b + 1) * n // blocks, b * n // blocks + 1)) for b in range(blocks)]
        for n in modulus.shape
    )
    return [modulus[row, column].mean() for column, row in itertools.product(columns, rows)]


def slow_resize(grey, length, kept):
    """Resize the rows to `length`, and return the central `kept` of them."""
    scale = length / len(grey)
    rows = []
    for j in range((length - kept) // 2, (length - kept) // 2 + kept):
        inputs = np.arange(-2 * len(grey) - 2, 3 * len(grey) + 2)
        weights = np.maximum(0, 1 - min(scale, 1) * np.abs(inputs - ((j + 0.5) / scale - 0.5)))
        rows.append(weights @ grey[mirror(inputs, len(grey))] / weights.sum())
    return np.array(rows)


def slow_square(pixels, side, crop):
    grey = pixels.mean(axis=2)
    height, width = (int(side * n / min(grey.shape) + 0.5) if crop else side for n in grey.shape)
    return slow_resize(slow_resize(grey, height, side).T, width, side).T


def slow_prefilter(planes, cutoff, even):
    logs = np.pad(np.log(1 + np.array(planes, float)), [(0, 0), (5, 5), (5, 5)], "symmetric")
    if even and logs.shape[1] % 2:
        logs = np.pad(logs, [(0, 0), (0, 1), (0, 1)], "symmetric")
    u, v = slow_frequencies(*logs.shape[1:])
    gains = 2 ** (-(u**2 + v**2) / cutoff**2)
    details = logs - slow_filter(logs, gains).real
    contrast = np.sqrt(np.abs(slow_filter(details.mean(axis=0) ** 2, gains)))
    return (details / (0.2 + contrast))[:, 5 : 5 + planes[0].shape[0], 5 : 5 + planes[0].shape[1]]


def slow_gabor(plane, orientations, margin, blocks):
    plane = np.pad(plane, margin, "symmetric")
    u, v = slow_frequencies(*plane.shape)
    u, v = u / plane.shape[1], v / plane.shape[0]
    values = []
    for scale, count in enumerate(orientations):
        for orientation in range(count):
            angle = np.arctan2(v, u) + np.pi * orientation / count
            angle -= 2 * np.pi * (angle > np.pi)
            gains = np.exp(-3.5 * (np.hypot(u, v) * 1.85**scale / 0.3 - 1) ** 2 - np.pi * count**2 / 32 * angle**2)
            values += slow_blocks(slow_filter(plane, gains), margin, blocks)
    return values


def random_image(rng, shape):
    """Noise on a slope, so that both fine and coarse bands answer."""
    slope = np.add.outer(np.linspace(0, 60, shape[0]), np.linspace(0, 60, shape[1]))
    return (slope[..., None] + rng.integers(130, size=(*shape, 3))).astype(np.uint8)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_spectrum_is_numpys(shape):
    plane = np.random.default_rng(shape).normal(size=shape)
    strips = centred_spectrum(plane)
    joined = np.hstack(strips[:, :, 0] - 1j * strips[:, :, 1])[: shape[0], : shape[1]]
    np.testing.assert_allclose(uncentred(joined), np.fft.fft2(plane), atol=1e-5 * plane.size**0.5)


@pytest.mark.parametrize("shape", SHAPES)
def test_block_means_of_any_filter_in_any_box(shape):
    rng = np.random.default_rng(shape)
    planes = rng.normal(size=(2, *shape))
    spectra = [centred_spectrum(plane) for plane in planes]
    for _ in range(5):
        (top, bottom), (left, right) = (np.sort(rng.choice(side + 1, 2, replace=False)) for side in shape)
        gains = np.zeros(shape)
        gains[top:bottom, left:right] = rng.normal(size=(bottom - top, right - left))
        margin, blocks = int(rng.integers((min(shape) + 1) // 2)), int(rng.integers(1, 6))
        u, v = np.arange(shape[1]), np.arange(shape[0])
        filters = sampled(lambda u, v, gains=gains: gains[v, u], u, v, slice(left, right), slice(top, bottom))
        expected = [slow_blocks(slow_filter(plane, uncentred(gains)), margin, blocks) for plane in planes]
        found = block_means(spectra, shape, filters, margin, blocks)
        np.testing.assert_allclose(found.reshape(2, -1), expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_the_product_is_numpys(seed):
    rng = np.random.default_rng(seed)
    rows, inner, columns = rng.integers(1, [12, 40, 100])
    a, b = rng.normal(size=(rows, inner)), rng.normal(size=(inner, columns))
    np.testing.assert_allclose(product(a, b), a @ b, atol=2e-5)


@pytest.mark.parametrize("crop", [True, False])
@pytest.mark.parametrize("shape", SHAPES)
def test_resizing(shape, crop):
    rng = np.random.default_rng(shape)
    pixels = random_image(rng, shape)
    for side in (1, min(shape), *rng.integers(2, 70, 2).tolist()):
        expected = slow_square(pixels, side, crop) - pixels[shape[0] // 2, shape[1] // 2].mean()
        np.testing.assert_allclose(grey_square(pixels, side, crop=crop), expected, atol=1e-3)


@pytest.mark.parametrize("cutoff", [0.01, 0.3, 4, 500])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_prefilter(shape, cutoff):
    planes = list(random_image(np.random.default_rng(shape), shape).transpose(2, 0, 1))
    np.testing.assert_allclose(
        prefiltered(planes, cutoff, even=False), slow_prefilter(planes, cutoff, False), atol=2e-4
    )


@pytest.mark.parametrize("seed", range(12))
def test_gabor_with_any_parameters(seed):
    rng = np.random.default_rng(seed)
    pixels = random_image(rng, rng.integers(5, 120, 2))
    size, blocks, cutoff = int(rng.integers(2, 100)), int(rng.integers(1, 7)), rng.uniform(1, 12)
    orientations = rng.choice([1, 2, 3, 5, 8, 20], rng.integers(1, 7))
    grey = slow_square(pixels, size, True)
    plane = slow_prefilter([255 * (grey - grey.min()) / np.ptp(grey)], cutoff, True)[0]
    found = sw.gist(pixels, size=size, orientations=orientations, blocks=blocks, cutoff=cutoff)
    np.testing.assert_allclose(found, slow_gabor(plane, orientations, 32, blocks), atol=2e-5)


@pytest.mark.parametrize("shape", SHAPES)
def test_lear_on_any_grid_whether_or_not_its_bank_is_kept(shape, monkeypatch):
    pixels = random_image(np.random.default_rng(shape), shape)
    planes = slow_prefilter(pixels.transpose(2, 0, 1), 4, False)
    found = sw.gist(pixels, "lear")
    np.testing.assert_allclose(found, np.ravel([slow_gabor(plane, (8, 8, 4), 0, 4) for plane in planes]), atol=2e-5)
    monkeypatch.setattr(bands, "_kept_bank", lambda *_: [])
    np.testing.assert_array_equal(sw.gist(pixels, "lear"), found)


@pytest.mark.parametrize(("orientations", "scales"), [(4, 2), (6, 4), (3, 3)])
def test_steerable_bands_are_those_of_pyrtools(orientations, scales):
    plane = np.random.default_rng(scales).normal(size=(96, 128))
    theirs = SteerablePyramidFreq(plane, height=scales, order=orientations - 1, is_complex=True).pyr_coeffs
    gist = Steerable(orientations=orientations, scales=scales)
    for (scale, orientation), band in zip(np.ndindex(scales, orientations), gist.bands(), strict=True):
        ours = slow_filter(plane, uncentred(band.gain(frequencies(128), frequencies(96)[:, None])))
        # pyrtools subsamples each scale without dividing, and turns the phase to make the real part odd or even.
        ours = ours[:: 2**scale, :: 2**scale] * 4**scale * (-1j) ** (orientations - 1)
        np.testing.assert_allclose(ours, theirs[scale, orientation], atol=1e-3 * np.abs(ours).max())


@pytest.mark.parametrize("seed", range(6))
def test_steerable_with_any_parameters(seed):
    rng = np.random.default_rng(seed)
    pixels, parameters = random_image(rng, (70, 90)), rng.integers(1, [100, 8, 6, 6])
    gist = Steerable(*parameters)
    plane = np.pad(slow_square(pixels, gist.size, False) / 255, 16, "symmetric")
    axis = np.fft.fftfreq(len(plane))
    expected = [
        slow_blocks(slow_filter(plane, band.gain(axis, axis[:, None])), 16, gist.blocks) for band in gist.bands()
    ]
    np.testing.assert_allclose(sw.gist(pixels, "steerable", **vars(gist)), np.ravel(expected), atol=1e-6)
