"""The same picture, saved in every way, through the commands."""

import json
import os
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import scenewise as sw
from scenewise.io.depth import VARIABLE
from scenewise.progress import silent
from scenewise.training.preparation import prepare

DATA = Path(__file__).parents[1] / "data"
BAD = ("cut.jpg", "huge.pgm")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A folder with one picture in many files, a flat one, two bad ones, and labels for them all."""
    folder, exif = tmp_path_factory.mktemp("saved"), Image.Exif()
    scene = Image.open(DATA / "format-1.png").convert("RGB")
    exif[0x0112] = 6
    scene.save(folder / "plain.png")
    scene.save(folder / "图 really a png.JPG", "PNG")
    scene.convert("RGBA").save(folder / "alpha.png")
    scene.convert("CMYK").save(folder / "inks.tif")
    for suffix in ("png", "tif", "webp"):
        scene.rotate(90, expand=True).save(folder / f"turned-{suffix}.{suffix}", exif=exif, lossless=True)
    for bits in (12, 16):
        values = (np.array(scene).astype(np.uint16) << bits - 8).astype(">u2")
        (folder / f"deep{bits}.ppm").write_bytes(b"P6 %d %d 65535\n" % scene.size + values.tobytes())
    Image.new("L", scene.size).save(folder / "flat.png")
    scene.save(cut := folder / "cut.jpg")
    cut.write_bytes(cut.read_bytes()[:-300])
    (folder / "huge.pgm").write_bytes(b"P5 31000 26000 255\n")
    rows = [f"{path.name},red,1,1,30,30" for path in folder.iterdir()]
    (folder / "labels.csv").write_text("\n".join(["filename,class,xmin,ymin,xmax,ymax", *rows]), "utf-8")
    return folder


def test_every_way_of_saving_gives_the_same_boxes(saved, model_file, tmp_path, command):
    status, _, messages = command("detect", model_file, saved, "-o", tmp_path / "found.json")
    assert status == 1 and "cut.jpg" in messages and "huge.pgm: 31000 x 26000 is over the limit of 300" in messages
    found, boxes = json.loads((tmp_path / "found.json").read_text("utf-8")), defaultdict(list)
    names = {image["id"]: image["file_name"] for image in found["images"]}
    for box in found["annotations"]:
        boxes[names[box["image_id"]]].append((box["bbox"], box["score"], box["category_id"]))
    boxes.pop("flat.png", None)
    assert len(boxes) == 9 and all(own == boxes["plain.png"] for own in boxes.values())


@pytest.mark.parametrize("name", ["gist", "places", "suggest", "eval", "check"])
def test_bad_images_cost_only_themselves_in_every_command(name, saved, model_file, tmp_path, command):
    words = {
        "gist": [saved, "-o", tmp_path / "out.csv"],
        "places": [DATA / "format-2-places.model", saved, "-o", tmp_path / "out.csv"],
        "suggest": [model_file, saved, "-o", tmp_path],
        "eval": [saved, model_file],
        "check": [saved],
    }
    status, output, messages = command(name, *words[name])
    assert status == 1 and all(bad in output + messages for bad in BAD)
    if name == "gist":
        rows = [line.split(",", 1) for line in (tmp_path / "out.csv").read_text("utf-8").splitlines()]
        assert len({values for file, values in rows if file not in BAD}) == 2
    if name == "suggest":
        assert len(output.splitlines()) == 1 + 2


def test_training_sees_them_as_one_picture(saved):
    ready = prepare(sw.read_dataset(saved), 0, silent)
    assert len(ready.dataset) == 10 and len(ready.dataset.skipped) == 2
    assert len({(sample.width, sample.height) for sample in ready.dataset.samples}) == 1


def test_bits_reach_a_command_and_end_with_it(saved, tmp_path, command):
    grey = np.array(Image.open(saved / "plain.png").convert("L"))
    Image.fromarray(grey).save(tmp_path / "a.png")
    Image.fromarray(grey.astype(np.uint16) << 4).save(tmp_path / "b.png")
    for options, is_same in (["--bits", 12], True), (["--bits", 11], False), ([], True):
        assert command("gist", tmp_path, "-o", tmp_path / "out.npy", *options)[0] == 0
        assert np.array_equal(*np.load(tmp_path / "out.npy")) == is_same and VARIABLE not in os.environ
    assert command("gist", tmp_path, "-o", tmp_path / "out.npy", "--bits", 7)[0] == 2
    for name in ("train", "detect", "rescore", "eval", "train-places", "places", "live", "check", "suggest"):
        assert "--bits" in command(name, "--help")[1]
