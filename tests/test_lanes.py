import numba
import numpy as np

from scenewise import lanes


@numba.njit
def every_operation(x, out):
    a, b = lanes.load(x, 1), lanes.load(x, 20)
    lanes.store(out, 0, (a + b) * a - b / 4)
    lanes.store(out, 16, lanes.sqrt(a * a + lanes.splat(2)))
    lanes.store(out, 32, lanes.picked(a, b, 1, 2))
    lanes.store(out, 48, lanes.if_above(a, 0.1, b, -3))
    lanes.store(out, 64, lanes.narrowed(lanes.widened(a) + 1e6 - 1e6))
    return lanes.any_above(a, x[1:17].max()), lanes.any_above(a, x[1:17].max() - 0.01)


def test_lanes_compute_what_numpy_does():
    x = np.random.default_rng(0).normal(size=40).astype(np.float32)
    a, b, out = x[1:17], x[20:36], np.zeros((5, 16), np.float32)
    assert every_operation(x, out) == (False, True)
    expected = [(a + b) * a - b / 4, np.sqrt(a * a + 2), np.r_[a, b][1::2], np.where(a > 0.1, b, -3), a]
    np.testing.assert_allclose(out, expected, atol=1e-6)
