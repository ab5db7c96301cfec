import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from scenewise.cli.main import main


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs a command in this process, and returns its status, output and messages."""

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["scenewise", *map(str, words)])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, *capsys.readouterr()

    return run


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
