import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import map_coordinates

from scenewise.features.crops import resample
from scenewise.features.windows import LEAST_SIDE, PATCH, Sampling, Window


@pytest.mark.parametrize("seed", range(20))
def test_every_object_is_whole_and_large_enough_in_some_window(seed):
    rng = np.random.default_rng(seed)
    width, height = (int(side) for side in rng.integers(300, 9000, 2))
    levels = Sampling(1024, int(rng.integers(2000, 200_000))).levels(width, height)
    for _ in range(40):
        size = np.exp(rng.uniform(np.log(4), np.log(min(width, height)))) * rng.uniform(0.5, 1, 2)
        corner = rng.random(2) * ([width, height] - size)
        seen = [(window.to_grid(np.r_[corner, corner + size]), window, level) for level in levels for window in level]
        assert any(
            box.min() > -1e-6
            and (box[2:] < [window.columns + 1e-6, window.rows + 1e-6]).all()
            and (level is levels[-1] or (box[2:] - box[:2]).max() >= LEAST_SIDE)
            for box, window, level in seen
        )


@pytest.mark.parametrize("size", [(1, 1), (4000, 3), (3, 4000), (640, 480), (12000, 9000)])
def test_pixels_alone_never_make_an_image_cost_more(size):
    ((window,),) = Sampling(400).levels(*size)
    assert 350 < window.rows * window.columns < 450


def test_a_cut_puts_things_where_the_boxes_say():
    pixels = np.zeros((200, 300, 3), dtype=np.uint8)
    pixels[50:90, 20:140] = 255
    window = Window(-35.5, 10.25, 250, 240, 20, 16)
    cut = window.cut(Image.fromarray(pixels))
    y, x = np.nonzero(cut[..., 0] > 127)
    box = window.to_grid(np.array([20.0, 50, 140, 90]))
    np.testing.assert_allclose([x.min(), y.min(), x.max() + 1, y.max() + 1], box * PATCH, atol=0.75)
    np.testing.assert_allclose(window.to_image(box), [20, 50, 140, 90])
    assert cut[0, 0, 0] == cut[-1, -1, 0] == 114


@pytest.mark.parametrize("seed", range(10))
def test_resample_equals_its_slow_twin(seed):
    rng = np.random.default_rng(seed)
    source = rng.integers(-127, 128, (23, 31, 5), dtype=np.int8)
    box, side = rng.uniform(-5, 36, 4), 6
    out = np.empty((side, side, 3), dtype=np.float32)
    resample(source, box, 2, out)

    across, down = (1 if abs(length) / side * 0.7 < 1 else 2 for length in box[2:] - box[:2])
    x = np.linspace(box[0], box[2], 2 * side * across + 1)[1::2]
    y = np.linspace(box[1], box[3], 2 * side * down + 1)[1::2]
    y, x = np.meshgrid(y, x, indexing="ij")
    inside = (x >= 0) & (x <= 31) & (y >= 0) & (y <= 23)
    for channel in range(3):
        fine = map_coordinates(source[..., channel].astype(float), [y - 0.5, x - 0.5], order=1, mode="nearest") * inside
        np.testing.assert_allclose(out[..., channel], fine.reshape(side, down, side, across).mean((1, 3)), atol=1e-3)
