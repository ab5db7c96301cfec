import base64
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import scenewise as sw
from scenewise.io.inputs import find_inputs

DATA = Path(__file__).parents[1] / "data"
SHAPE = {"label": "red", "points": [[10, 10], [50, 40]], "shape_type": "rectangle"}


@pytest.fixture
def twins(tmp_path, picture):
    """One labelme set twice. In `inside`, two of its three images are only in their JSON files."""
    for seed in range(3):
        picture(seed, path := tmp_path / f"files/{seed}.png")
        label = {"shapes": [SHAPE], "imagePath": path.name, "imageData": base64.b64encode(path.read_bytes()).decode()}
        path.with_suffix(".json").write_text(json.dumps(label))
    shutil.copytree(tmp_path / "files", tmp_path / "inside", ignore=shutil.ignore_patterns("[02].png"))
    return tmp_path / "files", tmp_path / "inside"


def test_a_set_has_the_images_that_only_its_label_files_hold(twins):
    plain, held = map(sw.read_dataset, twins)
    assert [(one.name, one.width, one.height) for one in held.samples] == [(f"{k}.png", 160, 120) for k in range(3)]
    for one, other in zip(plain.samples, held.samples, strict=True):
        np.testing.assert_array_equal(sw.load_image(one.path), sw.load_image(other.path))
    assert not held.notes and sw.check(twins[1]).ok


@pytest.mark.parametrize(
    "line",
    [
        "detect {model} {set} --min-score 0 -o {out}/p.json --draw {out}/drawn",
        "detect {model} {set}/2.json --min-score 0 -o {out}/p.json",
        "gist {set} --set size=16 -o {out}/g.csv",
        "places {places} {set} -o {out}/p.csv",
    ],
)
def test_commands_write_the_same_as_with_image_files(twins, command, model_file, line):
    written = []
    for folder in twins:
        out, models = folder.with_suffix(".out"), {"model": model_file, "places": DATA / "format-2-places.model"}
        assert command(*(word.format(set=folder, out=out, **models) for word in line.split()))[0] == 0
        written.append({file.relative_to(out): file.read_bytes() for file in out.rglob("*.*")})
    assert written[0] == written[1] and written[0]


def test_a_namesake_with_its_own_label_file_hides_no_copy(twins, tmp_path):
    names = [f"{folder}/{k}.png" for folder in ("files", "inside") for k in range(3)]
    assert [item.name for item in find_inputs([tmp_path]).items] == names
    (twins[0] / "labels").mkdir()
    for file in twins[0].glob("*.json"):
        file.rename(twins[0] / "labels" / file.name)
    assert [item.name for item in find_inputs([twins[0]]).items] == ["0.png", "1.png", "2.png"]


def test_predictions_for_the_original_files_join_them(twins):
    box = {"category_id": 1, "category_name": "red", "bbox": [10, 10, 40, 30], "score": 0.5}
    (found := twins[0].parent / "p.json").write_text(json.dumps([box | {"file_name": f"x/{k}.png"} for k in range(3)]))
    assert sw.evaluate(sw.read_dataset(twins[1]), found).ap == pytest.approx(1)


@pytest.mark.parametrize(("text", "cause"), [("A", "not base64"), ("AAAA", "not an image")])
def test_a_damaged_copy_costs_only_itself(twins, command, text, cause):
    (twins[1] / "0.json").write_text(json.dumps({"shapes": [], "imagePath": "0.png", "imageData": text}))
    status, _, messages = command("gist", twins[1], "--set", "size=16", "-o", twins[1] / "g.npy")
    assert status == 1 and "0.json: " in messages and cause in messages
