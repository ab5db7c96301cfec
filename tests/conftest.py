import os
import shutil
import sys
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import scenewise as sw
from scenewise.errors import InputError

# Compiled code stays out of the user's own cache, and still serves the next run of the tests.
os.environ["SCENEWISE_CACHE"] = str(Path(__file__).resolve().parents[1] / ".compiled_cache")
# Tests run side by side, where threads that spin while they wait would take most of the time.
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs a command in this process, and returns its status, output and messages."""
    from scenewise.cli.main import main

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["scenewise", *map(str, words)])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def chromium():
    """A headless browser with a fake camera. It is looked for in SCENEWISE_CHROMIUM, and then on the PATH."""
    api = pytest.importorskip("playwright.sync_api")
    names = (os.environ.get("SCENEWISE_CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("Chromium is not on the PATH, nor named by SCENEWISE_CHROMIUM")
    flags = ("--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream", "--disable-gpu", "--disable-quic")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture(scope="session")
def shared_data() -> Path:
    """The folder of public data sets, which are not part of the repository."""
    folder = Path(__file__).resolve().parents[1] / "../shared/data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not on this machine")
    return folder.resolve()


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory):
    """A folder with a randomly initialised DINOv2 of four narrow blocks: real code paths, quickly and offline."""
    import torch
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    network = Dinov2Model(Dinov2Config(hidden_size=64, num_hidden_layers=4, num_attention_heads=1, image_size=70))
    folder = tmp_path_factory.mktemp("backbone")
    network.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_trunk(tmp_path_factory):
    """A folder with random weights in MobileNetV3's layout: narrow, and with a second block in two stages only."""
    from safetensors.numpy import save_file

    rng, weights = np.random.default_rng(0), {}

    def layer(name, norm, outputs, inputs, side=1):
        weights[f"{name}.weight"] = rng.normal(0, (2 / inputs) ** 0.5 / side, (outputs, inputs, side, side))
        for key in ("weight", "running_var", "bias", "running_mean"):
            weights[f"{norm}.{key}"] = rng.uniform(-0.1, 0.1, outputs) + (key in ("weight", "running_var"))

    layer("conv_stem", "bn1", 16, 3, 3)
    layer("blocks.0.0.conv_dw", "blocks.0.0.bn1", 16, 1, 3)
    layer("blocks.0.0.conv_pw", "blocks.0.0.bn2", 16, 16)
    for block in ("1.0", "2.0", "3.0", "4.0", "4.1", "5.0", "5.1"):
        for number, (name, inputs, side) in enumerate([("pw", 16, 1), ("dw", 1, 3), ("pwl", 16, 1)], 1):
            layer(f"blocks.{block}.conv_{name}", f"blocks.{block}.bn{number}", 16, inputs, side)
    for name in ("reduce", "expand"):
        weights[f"blocks.4.0.se.conv_{name}.weight"] = rng.normal(0, 0.1, (16, 16, 1, 1))
        weights[f"blocks.4.0.se.conv_{name}.bias"] = np.ones(16)
    folder = tmp_path_factory.mktemp("trunk")
    save_file({name: value.astype(np.float32) for name, value in weights.items()}, folder / "model.safetensors")
    return folder


@pytest.fixture
def brief(monkeypatch):
    """A schedule of a few steps, for tests of what happens and not of how well."""
    from scenewise.detect.deep import plan

    monkeypatch.setitem(plan._BUDGETS, "quick", replace(plan._BUDGETS["quick"], viewing=5, learning=4))


@pytest.fixture
def one_fold(monkeypatch):
    """A small set otherwise trains a blind detector for each of three folds."""
    from scenewise.training import preparation

    monkeypatch.setattr(preparation, "FEWEST_IMAGES", 1)


@pytest.fixture(scope="session")
def real_backbone():
    """The published weights, fetched once."""
    from scenewise.features.weights import read_weights

    try:
        return read_weights()
    except InputError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def write_squares():
    """Writes a CSV set of red and blue squares on grey noise, and returns its folder."""

    def write(folder, count, size=(112, 84), sides=(16, 34), seed=0, per_image=2):
        rng = np.random.default_rng(seed)
        folder.mkdir(parents=True, exist_ok=True)
        rows = ["filename,class,xmin,ymin,xmax,ymax"]
        for index in range(count):
            coarse = Image.fromarray(rng.integers(70, 190, (6, 8), dtype=np.uint8))
            pixels = np.array(coarse.resize(size, Image.Resampling.BILINEAR).convert("RGB"))
            lane = size[0] // per_image
            for left in range(0, lane * per_image, lane):
                side, red = rng.integers(*sides), rng.random() < 0.5
                x, y = left + rng.integers(lane - side), rng.integers(size[1] - side)
                pixels[y : y + side, x : x + side] = (230, 30, 30) if red else (30, 30, 230)
                rows.append(f"{index}.png,{'red' if red else 'blue'},{x},{y},{x + side},{y + side}")
            Image.fromarray(pixels).save(folder / f"{index}.png", compress_level=1)
        (folder / "labels.csv").write_text("\n".join(rows))
        return folder

    return write


@pytest.fixture(scope="session")
def squares(write_squares, tiny_backbone, tmp_path_factory):
    """Folders of squares to train and test on, and the file of a model trained through the Python interface."""
    root = tmp_path_factory.mktemp("squares")
    train, val = write_squares(root / "train", 160), write_squares(root / "val", 12, seed=1)
    model = sw.train(sw.read_dataset(train), effort="quick", backbone=tiny_backbone)
    model.save(root / "squares.scenewise")
    return SimpleNamespace(train=train, val=val, model=model, file=root / "squares.scenewise")


@pytest.fixture(scope="session")
def write_video():
    """Writes pictures as a video, at `times` in milliseconds or else ten a second. By default nothing is lost."""

    def write(path, pictures, times=None, codec="png", layout="rgb24", prepare=None, **options):
        import av

        path.parent.mkdir(parents=True, exist_ok=True)
        tick = Fraction(1, 1000 if times else 10)
        with av.open(str(path), "w", options=options) as container:
            stream = container.add_stream(codec, rate=10)
            encoder = stream.codec_context
            encoder.height, encoder.width = pictures[0].shape[:2]
            encoder.pix_fmt, encoder.time_base = layout, tick
            if prepare:
                prepare(stream)
            for ticks, picture in zip(times or range(len(pictures)), pictures, strict=True):
                frame = av.VideoFrame.from_ndarray(picture, "rgb24" if picture.ndim == 3 else layout)
                frame.pts, frame.time_base = ticks, tick
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        return path

    return write
