from pathlib import Path

import numpy as np
import pytest
from PIL import Image


@pytest.fixture(scope="session")
def model_file():
    return Path(__file__).parents[1] / "data/format-1.model"


@pytest.fixture(scope="session")
def picture():
    """Makes a smooth picture that is unlike that of any other seed, and saves it if given a path."""

    def make(seed, path=None, size=(160, 120)):
        coarse = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), dtype=np.uint8)
        image = Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            image.save(path)
        return image

    return make
