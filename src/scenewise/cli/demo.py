"""`scenewise demo`: the three main commands, on scenes that it renders itself."""

import shlex
from pathlib import Path

from scenewise.cli import detect, evaluate, train
from scenewise.cli.terminal import tell
from scenewise.demo.scenes import write_scenes
from scenewise.demo.sheet import contact_sheet
from scenewise.io.datasets import read_dataset
from scenewise.io.inputs import find_inputs
from scenewise.io.output import check_outputs, whole_file
from scenewise.model import load_for_boxes

_TRAIN_SCENES, _VAL_SCENES = 240, 60


def run(folder: Path, backbone: str | None) -> int:
    # Every name starts with "demo", so that a folder which holds the user's own data is safe to write in.
    model, found, sheet = folder / "demo.scenewise", folder / "demo-found.json", folder / "demo.png"
    scenes, drawings, report = folder / "demo-scenes", folder / "demo-drawn", folder / "demo.html"
    check_outputs(
        [model, found, sheet, report, *(scenes / name for name in ("data.yaml", "train-scenes.csv", "val-scenes.csv"))],
        [],
    )
    tell(["Rendering streets and offices, in which one blurred shape is a car on a road and a keyboard on a desk."])
    data = write_scenes(scenes, _TRAIN_SCENES, _VAL_SCENES)
    val = read_dataset(data, "val")

    _announce("train", data, "-o", model, "--effort", "quick")
    status = train.run(read_dataset(data, "train"), str(model), effort="quick", backbone=backbone)
    _announce("detect", model, data, "--split", "val", "-o", found, "--draw", drawings)
    status |= detect.run(model, find_inputs([data], "val"), str(found), drawings=drawings)
    _announce("eval", data, model, "--split", "val", "--report", report)
    status |= evaluate.run(val, model, report=report)
    with whole_file(sheet) as file:
        contact_sheet(load_for_boxes(model), val).save(file, "PNG")
    tell(["", "The deep detector's features already take in the whole scene, so the experts find little to add here."])
    tell([f"Open {sheet}: the same shape is a car, a keyboard or nothing at all, by where it stands."])
    tell([f"Open {report} in a browser: how good the model is, its mistakes, and what to do next."])
    return status


def _announce(*words: object) -> None:
    tell(["", "$ " + shlex.join(["scenewise", *map(str, words)])])
