from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image


@pytest.fixture(scope="session")
def write_walk():
    """Writes frames that pan along striped walls, and a CSV. A place has its own angle, and a category its period."""

    def write(folder, places, seed=0, frames=12):
        rng, rows = np.random.default_rng(seed), ["file,place,category"]
        y, x = np.mgrid[:48, :64]
        folder.mkdir(parents=True, exist_ok=True)
        for step, place in enumerate(np.repeat(places, frames)):
            angle, period = place * 0.5 + 0.02 * (step % frames), (5, 12)[place % 2]
            grey = 128 + 80 * np.sin((x * np.cos(angle) + y * np.sin(angle)) * 2 * np.pi / period)
            Image.fromarray(rng.normal(grey, 3).astype(np.uint8)).save(folder / f"{step:03}.png", compress_level=1)
            rows.append(f"{step:03}.png,room{place},{('fine', 'coarse')[place % 2]}")
        (folder / "walk.csv").write_text("\n".join(rows))
        return SimpleNamespace(folder=folder, csv=folder / "walk.csv", files=sorted(folder.glob("*.png")))

    return write


@pytest.fixture(scope="session")
def walks(write_walk, tmp_path_factory):
    """A model of four places, its file, and a second walk that starts midway and ends somewhere new."""
    from scenewise.place_training import train_places

    root = tmp_path_factory.mktemp("walks")
    train, test = write_walk(root / "first", [0, 1, 2, 3]), write_walk(root / "second", [2, 3, 0, 5], seed=1)
    model = train_places(train.csv, gist="steerable")
    model.save(root / "walk.scenewise")
    return SimpleNamespace(train=train, test=test, model=model, file=root / "walk.scenewise")
