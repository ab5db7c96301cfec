from collections.abc import Callable

import numpy as np
import pytest

from scenewise.dataset import Dataset, Labels, Sample
from scenewise.detections import Detections

CLASSES = ("cat", "dog", "owl", "never labelled")


def _random_case(seed: int, images: int = 12) -> tuple[Dataset, list[Detections]]:
    """Boxes on a coarse grid, so that overlaps tie, and land exactly on thresholds and on the limits of sizes."""
    rng = np.random.default_rng(seed)

    def boxes(count: int) -> np.ndarray:
        corners = rng.integers(0, 5, (count, 2)) * 8
        return np.hstack([corners, corners + rng.choice([0, 16, 24, 32, 40, 64, 96, 112, 128], (count, 2))])

    samples, detections = [], []
    for index, image_id in enumerate(rng.permutation(images)):
        count = int(rng.choice([0, 3, 25]))
        xyxy, class_ids = boxes(count), rng.integers(3, size=count)
        area = np.prod(xyxy[:, 2:] - xyxy[:, :2], axis=1) * rng.choice([1, 0.5], count)
        labels = Labels(xyxy, class_ids, rng.random(count) < 0.05, rng.random(count) < 0.1, area)
        samples.append(Sample(f"{index}.jpg", None, 200, 200, labels, int(image_id)))

        copied = rng.integers(count, size=rng.choice([0, count, 2 * count]))
        strays = 450 if index == 0 else int(rng.choice([0, 6]))
        found = np.vstack([xyxy[copied] + rng.integers(0, 3, (len(copied), 4)) * [-4, -4, 4, 4], boxes(strays)])
        found_ids = np.concatenate([class_ids[copied], rng.integers(4, size=strays)])
        detections.append(Detections(found, rng.random(len(found)).round(1), found_ids, CLASSES))
    return Dataset(CLASSES, tuple(samples)), detections


@pytest.fixture
def random_case() -> Callable[..., tuple[Dataset, list[Detections]]]:
    """Makes a seeded set with crowds, difficult boxes, ties, empty images and over 100 boxes of one class."""
    return _random_case
