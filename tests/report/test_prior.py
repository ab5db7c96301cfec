import numpy as np
import pytest
from scipy.stats import norm

from scenewise.errors import InputError
from scenewise.report.prior import shade_by_prior

CLASSES = ("car", "人\n$x$", "c", "d", "flat")
WHITE = np.full((100, 160, 3), 255, np.uint8)


class Prior:
    def log_densities(self, gist, class_id, places):
        return norm.logpdf(places, [gist[0], np.log(0.25)], [0.1, 0.2]) * (CLASSES[class_id] != "flat")


def shade(class_ids, pixels=WHITE):
    return np.array(shade_by_prior(pixels, Prior(), np.array([0.705]), class_ids, CLASSES))


def test_rows_are_as_bright_as_the_prior_and_the_square_has_its_size():
    picture = shade([0])[-100:].astype(int)
    density = norm.pdf((np.arange(100) + 0.5) / 100, 0.705, 0.1)
    assert picture[70, 0, 0] == 255 and np.corrcoef(picture[:, 0, 0], density)[0, 1] > 0.9999
    rows, columns = np.nonzero(picture[..., 0] != picture[..., 2])
    np.testing.assert_allclose([np.ptp(rows), np.ptp(columns)], 0.25 * np.sqrt(100 * 160), atol=1.5)
    np.testing.assert_allclose([rows.mean(), columns.mean()], [70, 80], atol=1)


def test_a_flat_prior_leaves_the_image_alone():
    np.testing.assert_array_equal(shade([4])[-100:], WHITE)


def test_four_panels_at_most_stand_two_abreast():
    one, four = shade([3]), shade(range(5))
    assert np.array(four.shape[:2]) // one.shape[:2] == pytest.approx([2, 2])
    np.testing.assert_array_equal(four[-len(one) :, -160:], one)
    assert shade([1], WHITE[:1, :1]).shape[1] == 1


@pytest.mark.parametrize("class_ids", [[], [5], [-1]])
def test_classes_must_exist(class_ids):
    with pytest.raises(InputError, match="class"):
        shade(class_ids)
