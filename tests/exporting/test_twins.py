"""Each piece of the graph against the code that `detect` runs."""

from dataclasses import astuple
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import scenewise as sw
from scenewise.context.familiarity import Familiarity
from scenewise.context.objects import Objects
from scenewise.context.presence import Presence
from scenewise.context.priming import Priming
from scenewise.detect import suppression
from scenewise.exporting import boxes, resizing, scores, windows
from scenewise.exporting.experts import Seen
from scenewise.features import crops
from scenewise.features.windows import Sampling, Window
from scenewise.fuse.calibration import Calibration
from scenewise.fuse.context import Context
from scenewise.fuse.product import Product
from scenewise.learn.linear import Ridge

FOUND = ("f4", "f4", "i8")


def crowd(rng, count):
    """Boxes that overlap a lot, in single precision, of three classes out of four, and with some tied scores."""
    corners = rng.uniform(0, 300, (40, 2))[rng.integers(40, size=count)] + rng.normal(0, 3, (count, 2))
    xyxy = np.hstack([corners, corners + rng.uniform(30, 45, (count, 2))]).astype("f4")
    values = (rng.integers(1, 200, count) / 200).astype("f4") ** 3
    return sw.Detections(xyxy, values, rng.choice([0, 1, 3], count), tuple("abcd"))


@pytest.mark.parametrize(("name", "overlap"), [("merge", 0.6), ("soften", 0.8)])
def test_suppression(traced, name, overlap):
    run = traced(lambda *columns: [*getattr(boxes, name)(boxes.Found(*columns), overlap)], *FOUND)
    for count in (0, 1, 2, 50, boxes.BLOCK, 900):
        found = crowd(np.random.default_rng(count), count)
        expected = getattr(suppression, name)(found, overlap)
        xyxy, values, class_ids = run(found.xyxy, found.scores, found.class_ids)
        assert class_ids.tolist() == expected.class_ids.tolist()
        np.testing.assert_allclose(xyxy, expected.xyxy, atol=1e-3)
        np.testing.assert_allclose(values, expected.scores, rtol=1e-4)
    assert len(expected) < 0.9 * count


@pytest.mark.parametrize("sampling", [Sampling(256, 700), Sampling(566, 5000), Sampling(100, 12000)])
def test_the_layout_of_windows(traced, sampling):
    def layout(size):
        window, finest = windows.all_windows(sampling, size)
        return [size.op.concat([window.corner, window.extent, window.grid], 1), finest]

    run, rng = traced(layout, "f8"), np.random.default_rng(0)
    for size in [(1, 1), (800, 560), (640, 480), (4000, 3000), (9000, 40), *rng.integers(1, 3000, (60, 2)).tolist()]:
        levels = sampling.levels(*size)
        table, finest = run(size)
        np.testing.assert_allclose(table, [astuple(window) for level in levels for window in level], atol=1e-6)
        assert finest.tolist() == [level is levels[-1] for level in levels for _ in level]


@pytest.mark.parametrize(
    ("size", "window"),
    [
        ((1, 1), Window(0, 0, 1, 1, 2, 2)),
        ((50, 31), Window(0, 0, 50, 31, 8, 6)),
        ((300, 200), Window(0, 0, 300, 200, 8, 6)),
        ((1003, 405), Window(0, 0, 1003, 405, 5, 6)),
        ((1003, 905), Window(200.7, 100.2, 600.5, 600.5, 4, 4)),
        ((300, 90), Window(101.3, 0, 150.5, 150.5, 6, 6)),
    ],
)
def test_a_window_has_pillows_pixels(traced, size, window):
    image = np.random.default_rng(0).integers(0, 256, (size[1], size[0], 3), dtype=np.uint8)
    run = traced(lambda pixels, *pairs: [windows.Window(*pairs).cut(pixels)], "u1", "f8", "f8", "f8")
    (pixels,) = run(image, *np.reshape(astuple(window), (3, 2)))
    errors = np.abs(pixels.astype(int) - window.cut(Image.fromarray(image)))
    assert errors.max() <= 1 and errors.mean() < 0.2


@pytest.mark.parametrize("most_samples", [1, 2, 3])
def test_crops(traced, most_samples):
    rng = np.random.default_rng(most_samples)
    source, xyxy = rng.normal(size=(30, 40, 5)).astype("f4"), rng.uniform(-8, 48, (40, 4)).astype("f4")
    expected = np.empty((len(xyxy), 6, 6, 5), "f4")
    for box, crop in zip(xyxy.astype(float), expected, strict=True):
        crops.resample(source, box, most_samples, crop)
    run = traced(lambda *values: [resizing.resample(*values, 6, most_samples)], "f4", "f4")
    np.testing.assert_allclose(run(source, xyxy)[0], expected, atol=1e-4)


@pytest.mark.parametrize("fitted", [[False, True, False, True], [False] * 4])
def test_context_and_calibration(traced, fitted):
    rng = np.random.default_rng(0)

    def ridge(outputs):
        return Ridge(rng.normal(0, 0.3, (6, outputs)), rng.normal(size=outputs), np.ones(outputs))

    def calibration():
        return Calibration(rng.uniform(0.3, 1.2, 2), rng.normal(size=4), rng.random(4))

    experts = {
        "presence": Presence(ridge(4), rng.uniform(1, 3, 4), rng.normal(size=4)),
        "priming": Priming(tuple(ridge(2) if one else None for one in fitted), rng.uniform(0.5, 2, (4, 2))),
        "objects": Objects(rng.normal(size=(4, 4))),
    }
    exponents = {name: rng.uniform(0.3, 1, cues) for name, cues in zip(experts, (1, 2, 5), strict=True)}
    product, plain, known = Product(0.9, 0.5, exponents, (1.2, -0.3)), calibration(), rng.normal(size=6)
    familiarity = Familiarity(known[None] / np.linalg.norm(known), 0.9)
    context = Context(Given(), familiarity, experts, product, calibration())
    model = sw.Model(tuple("abcd"), None, plain, context, None)

    def judge(size, gist, *columns):
        found = boxes.Found(*columns)
        return [scores.in_context(context, product, Seen(size, gist, found), scores.alone(plain, found))]

    run = traced(judge, "f8", "f4", *FOUND)
    for gist, in_use in ((known * 1.1, context.calibration), (-known, plain)):
        frame = SimpleNamespace(width=400, height=360, shared={context.gist: gist}, moment=sw.Moment())
        for count in (0, 1, 700):
            found = crowd(rng, count).best_first()
            expected, _ = model._calibrated(frame, found, None, True)
            (judged,) = run((400, 360), gist, found.xyxy, found.scores, found.class_ids)
            np.testing.assert_allclose(judged[:, 0], expected.scores, rtol=1e-3)
            np.testing.assert_allclose(judged[:, 1], in_use.thresholds[found.class_ids], rtol=1e-6)


class Given:
    """A gist whose values are already with the frame."""
