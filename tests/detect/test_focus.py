import numpy as np
import pytest

from scenewise.detect.boosted import search
from scenewise.detect.boosted.cascade import REJECTED
from scenewise.detect.boosted.detector import BoostedDetector, View
from scenewise.detect.boosted.fragments import draw_fragments
from scenewise.detect.boosted.moments import Moments
from scenewise.detect.deep.detector import DeepDetector
from scenewise.errors import InputError
from scenewise.features.filter_gist import FilterGist
from scenewise.features.frame import Frame
from scenewise.features.pyramid import Pyramid
from scenewise.focus import Focus
from scenewise.learn.boosting import Stumps

CLASSES = ("wide", "tall")
SHAPES = [search.Shape(0, (6, 14), (10, 26), (0, 9)), search.Shape(1, (13, 6), (22, 8), (-1, 6))]
BORDERS = np.array([15.0, 22, 31, 50])
PIXELS = np.random.default_rng(0).integers(0, 256, (150, 110, 3), dtype=np.uint8)


def uniform(first, last):
    return Focus(BORDERS, np.full((2, 5, 2), (first, last)))


@pytest.fixture(params=["moments", "fragments"])
def detector(request):
    """Random stumps that reject nothing, so that there are peaks everywhere."""
    rng, views = np.random.default_rng(1), []
    tile = search.tiles(110, 150, tuple(SHAPES), 1.0)[1]
    planes = tile.planes(Pyramid(PIXELS))
    for shape in SHAPES:
        features = Moments(shape.cells, True)
        if request.param == "fragments":
            features = draw_fragments(shape.cells, [planes], 30, rng)
        chosen = rng.integers(len(features), size=12)
        typical = np.median(features.at(features.maps(planes), np.arange(20), np.arange(20)), axis=0)
        stumps = Stumps(chosen, typical[chosen], *rng.normal(size=(2, 12)).astype(np.float32))
        views.append(View(shape, features, stumps, np.full(12, REJECTED / 4, np.float32), (1.0, 0.0)))
    return BoostedDetector(CLASSES, tuple(views), None)


@pytest.mark.parametrize("tile", [(96, 160), (11, 17)])
def test_a_focus_gives_just_the_full_search_s_windows_that_lie_in_it(detector, tile, monkeypatch, request):
    monkeypatch.setattr(search, "_TILE", tile)
    search.tiles.cache_clear()
    request.addfinalizer(search.tiles.cache_clear)
    rng, pyramid = np.random.default_rng(2), Pyramid(PIXELS)
    xyxy, sums, owners = detector.windows(pyramid, 1.03, {})
    sizes = (np.sqrt((xyxy[:, 2:] - xyxy[:, :2]).prod(axis=1))[:, None] > BORDERS).sum(axis=1)
    for _ in range(8):
        rows = rng.uniform(-20, 150, (2, 5, 1)) + rng.uniform([0, -15], [0, 60], (2, 5, 2))
        inside = [
            rows[k, s, 0] <= (b[1] + b[3]) / 2 <= rows[k, s, 1] for b, k, s in zip(xyxy, owners, sizes, strict=True)
        ]
        assert 0 < sum(inside) < len(inside)
        for got, whole in zip(
            detector.windows(pyramid, 1.03, {}, Focus(BORDERS, rows)), (xyxy, sums, owners), strict=True
        ):
            np.testing.assert_allclose(got, whole[inside], atol=1e-9, rtol=0)
    assert search.tiles.cache_info().misses == 1


def test_an_open_focus_changes_nothing_and_a_shut_one_finds_nothing(detector):
    whole, same = (detector.detect(Frame(PIXELS), focus) for focus in (None, uniform(-np.inf, np.inf)))
    np.testing.assert_array_equal(whole.xyxy, same.xyxy)
    np.testing.assert_array_equal(whole.scores, same.scores)
    assert len(whole) and not len(detector.detect(Frame(PIXELS), uniform(np.inf, -np.inf)))
    assert detector.work(110, 150, uniform(np.inf, -np.inf)) == 0


def test_the_filters_work_and_the_counted_work_shrink_with_the_rows(detector, monkeypatch):
    filtered, responses = [], search.responses
    monkeypatch.setattr(search, "responses", lambda *cut: filtered.append(cut[-2] * cut[-1]) or responses(*cut))
    pixels = []
    for focus in (None, uniform(60, 70)):
        detector.detect(Frame(PIXELS), focus)
        pixels.append(sum(filtered) - sum(pixels))
    assert pixels[1] < pixels[0] / 2
    assert 0 < detector.work(110, 150, uniform(60, 70)) < detector.work(110, 150, None) * 0.6


@pytest.mark.parametrize("rows", [(-np.inf, 40), (60, np.inf)])
def test_a_part_of_a_level_is_not_taken_for_the_gist_s(detector, rows):
    detector.detect(frame := Frame(PIXELS), uniform(*rows))
    np.testing.assert_allclose(FilterGist().describe(frame), FilterGist().describe(Frame(PIXELS)), atol=1e-4)


def test_the_deep_detector_runs_no_network_when_everything_is_ruled_out():
    found = DeepDetector(CLASSES, None, None, None, None).detect(Frame(PIXELS), uniform(np.inf, -np.inf))
    assert len(found) == 0 and found.classes == CLASSES


@pytest.mark.parametrize(
    ("borders", "rows"),
    [(BORDERS, np.zeros((2, 4, 2))), (BORDERS[::-1], np.zeros((2, 5, 2))), (BORDERS, np.full((2, 5, 2), np.nan))],
)
def test_a_malformed_focus_is_refused(borders, rows):
    with pytest.raises(InputError, match="focus"):
        Focus(borders, rows)
