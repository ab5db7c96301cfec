from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from scenewise.detect.boosted import search
from scenewise.detect.boosted.cascade import REJECTED, fit_floors, peaks
from scenewise.detect.boosted.fragments import draw_fragments
from scenewise.detect.boosted.moments import Moments
from scenewise.features.filters import filtered, responses
from scenewise.features.masks import masks
from scenewise.features.pyramid import Pyramid


def random_planes(rng):
    contrast = np.where(np.arange(86) < 40, 255, 3)  # a quiet part beside a loud one strains the integral images
    return filtered((rng.random((56, 86)) * contrast).astype(np.float32))


def slow_fragments(features, window):
    values = []
    for (plane, top, left, height, width), patch in zip(features.places, features.patches, strict=True):
        around = window[plane, top - 2 : top + height + 2, left - 2 : left + width + 2]
        parts = sliding_window_view(around, (height, width))
        parts = parts - parts.mean(axis=(2, 3), keepdims=True)
        norms = np.sqrt((parts**2).sum(axis=(2, 3)) + 4 * height * width)
        correlation = (parts * patch[:height, :width]).sum(axis=(2, 3)) / norms
        values.append((correlation**3 * np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1])).sum() / 256)
    return values


def slow_moments(features, window):
    values, energy = [], window[:12] ** 2
    for index, parts in enumerate(2 * masks(*features.cells)):
        mask = np.zeros(window.shape[1:], bool)
        for value, (top, left, bottom, right) in zip((True, False), parts, strict=True):
            mask[top:bottom, left:right] = value
        for k in range(12):
            variance, scale = energy[k, mask].mean(), 1
            if features.relative and k:
                scale = energy[1:, mask].mean() + 0.3 * energy[1:].mean() + 4
            elif features.relative:
                scale = (energy[0] if index else energy[1:]).mean() + 4
            values += [variance / scale, (energy[k, mask] ** 2).mean() / (variance + 4) ** 2]
    return values


@pytest.fixture(params=["fragments", "relative moments", "plain moments"])
def family(request):
    def make(rng):
        cells = tuple(rng.integers(7, 16, 2).tolist())
        if request.param == "fragments":
            return draw_fragments(cells, [random_planes(rng)], 40, rng), slow_fragments
        return Moments(cells, request.param == "relative moments"), slow_moments

    return make


@pytest.mark.parametrize("seed", range(3))
def test_features_equal_their_slow_twins(family, seed):
    rng = np.random.default_rng(seed)
    (features, slow), planes = family(rng), random_planes(rng)
    (high, wide), rows = features.cells, rng.integers(0, 9, 4)
    columns = np.array([0, 7, 22, 40 - wide])
    windows = [planes[:, 2 * y : 2 * (y + high), 2 * x : 2 * (x + wide)] for y, x in zip(rows, columns, strict=True)]
    expected = [slow(features, window.astype(float)) for window in windows]
    np.testing.assert_allclose(features.at(features.maps(planes), rows, columns), expected, rtol=2e-3, atol=2e-4)


@pytest.mark.parametrize("seed", range(3))
def test_the_cascade_scores_each_window_as_it_would_alone(family, seed):
    rng = np.random.default_rng(seed)
    features, _ = family(rng)
    maps, span = features.maps(random_planes(rng)), (1, 2, 7, 23)
    rows, columns = np.mgrid[1:8, 2:25].reshape(2, -1)
    used = rng.integers(len(features), size=12)
    values = features.at(maps, rows, columns)[:, used]
    ranked = np.sort(values, axis=0)
    thresholds, (below, above) = (ranked[80] + ranked[81]) / 2, rng.normal(size=(2, 12)).astype(np.float32)
    sums = np.cumsum(np.where(values > thresholds, above, below), axis=1)
    floors = (np.quantile(sums, 0.15, axis=0) - 1e-3).astype(np.float32)
    expected = np.where((sums > floors).all(axis=1), sums[:, -1], REJECTED)
    assert 0 < (expected == np.float32(REJECTED)).mean() < 1
    scores = features.scan(maps, (used, thresholds, below, above, floors), span)
    np.testing.assert_allclose(scores.ravel(), expected, rtol=1e-5, atol=1e-5)


def test_a_fragment_outside_its_window_is_refused():
    rng = np.random.default_rng(0)
    features = draw_fragments((8, 8), [random_planes(rng)], 5, rng)
    for column in range(5):
        for change in (-20, 20):
            with pytest.raises(ValueError, match="outside its window"):
                replace(features, places=features.places + change * (np.arange(5) == column))


@pytest.mark.parametrize("seed", range(5))
def test_peaks_are_the_local_maxima(seed):
    rng = np.random.default_rng(seed)
    scores = np.where(rng.random((9, 14)) < 0.6, rng.normal(size=(9, 14)), REJECTED).astype(np.float32)
    around = sliding_window_view(np.pad(scores, 1, constant_values=REJECTED), (3, 3)).max(axis=(2, 3))
    expected = np.argwhere((scores == around) & (scores > -100))
    found = peaks(scores)
    np.testing.assert_array_equal(found[:, 2], scores[tuple(expected.T)])
    assert np.abs(found[:, :2] - expected).max() < 1
    assert len(peaks(np.ones((6, 6), np.float32))) == 1


def test_floors_lose_the_stated_share_and_thin_out_the_background():
    rng = np.random.default_rng(0)

    def passing(sums, floors):
        return (sums > floors).all(axis=1).mean()

    objects, background = (np.cumsum(rng.normal(drift, 1, (2000, 60)), axis=1) for drift in (0.8, -2.5))
    assert 0.95 <= passing(objects, fit_floors(objects, background, 0.05)) < 0.98
    assert passing(background, fit_floors(objects, background, 0)) == 1
    objects, background = (np.cumsum(rng.normal(drift, 1, (2000, 60)), axis=1) for drift in (0.05, -0.25))
    assert passing(background, fit_floors(objects, background, 0.05)) < 0.02


def test_tiles_hold_every_window_once_with_the_whole_level_s_responses(monkeypatch):
    pyramid = Pyramid(np.random.default_rng(0).integers(0, 256, (90, 130, 3), dtype=np.uint8))
    shapes = [search.Shape(0, (6, 14), (10, 26), (0, 9)), search.Shape(0, (12, 5), (22, 8), (2, 400))]

    def windows():
        found = []
        search.tiles.cache_clear()
        for tile in search.tiles(130, 90, tuple(shapes), 1.1):
            whole, own = responses(pyramid, -8 * tile.step, -8 * tile.step, tile.step, 200, 160), tile.planes(pyramid)
            part = whole[:, 2 * tile.row + 8 :, 2 * tile.column + 8 :][:, : own.shape[1], : own.shape[2]]
            np.testing.assert_allclose(own, part, atol=0.01)
            for i, (top, left, rows, columns) in tile.spans.items():
                cells = np.mgrid[top : top + rows, left : left + columns].reshape(2, -1).T
                found += map(tuple, tile.boxes(shapes[i], cells).round(6))
        return sorted(found)

    at_once = windows()
    monkeypatch.setattr(search, "_TILE", (11, 17))
    assert windows() == at_once and len(set(at_once)) == len(at_once)
    assert np.min(at_once) < 0 and np.max(at_once) > 130
