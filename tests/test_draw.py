import numpy as np
import pytest

from scenewise.detections import Detections
from scenewise.draw import class_colour, draw

CLASSES = ("fish", "puffin")


def drawn(xyxy, scores=(0.9,), class_ids=(0,), size=(200, 300)):
    return np.asarray(draw(np.zeros((*size, 3), np.uint8), Detections(xyxy, scores, class_ids, CLASSES)))


def ink(picture):
    """Count the pixels of text: darker than any class colour, yet not the black background."""
    return int(((picture.max(axis=2) > 0) & (picture.max(axis=2) < 200)).sum())


def test_outline_covers_the_outermost_pixels_of_the_box():
    picture = drawn([[50, 60, 250, 150]], class_ids=[1])
    assert np.flatnonzero(picture[100].any(axis=1)).tolist() == [50, 51, 248, 249]
    assert np.flatnonzero(picture[:, 200].any(axis=1)).tolist() == [60, 61, 148, 149]
    assert tuple(picture[100, 50]) == class_colour(1)


def test_the_image_itself_is_left_alone():
    image = np.full((40, 40, 3), 7, np.uint8)
    draw(image, Detections([[5, 5, 30, 30]], [0.5], [0], CLASSES))
    assert (image == 7).all()
    np.testing.assert_array_equal(draw(image, Detections([], [], [], CLASSES)), image)


@pytest.mark.parametrize("box", [[0, 0, 20, 20], [290, 0, 300, 30], [280, 190, 400, 300], [-50, -50, 20, 20]])
def test_tags_stay_whole_at_the_edges(box):
    assert ink(drawn([box])) == ink(drawn([[100, 100, 120, 120]])) > 0


def test_the_best_box_lies_on_top():
    picture = drawn([[50, 60, 250, 150]] * 2, scores=[0.9, 0.2], class_ids=[1, 0])
    assert tuple(picture[100, 50]) == class_colour(1)


def test_lines_thicken_with_the_image():
    picture = drawn([[100, 100, 900, 900]], size=(1400, 1400))
    assert picture[500].any(axis=1).sum() == 2 * 5


def test_slivers_and_tiny_images_are_drawn_and_boxes_outside_are_not():
    assert drawn([[10.1, 50, 10.2, 90]]).any()
    assert drawn([[0, 0, 1, 1]], size=(2, 2)).shape == (2, 2, 3)
    assert not drawn([[400, 10, 500, 50]]).any()


def test_many_classes_have_their_own_colours():
    assert len({class_colour(class_id) for class_id in range(80)}) == 80
