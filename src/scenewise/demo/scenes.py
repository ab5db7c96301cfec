"""Labelled scenes after figure 1 of Murphy, Torralba, Eaton and Freeman, "Object detection and localization using
local and global features".

One blurred shape is a car in a street and a keyboard in an office; another is a person or a bottle. Both also
appear unlabelled, in mid-air or far too small for where they stand, and there they are nothing at all.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml
from PIL import Image

from scenewise.arrays import Pixels
from scenewise.boxes import centres, intersections, sizes
from scenewise.dataset import Labels
from scenewise.demo.backdrops import HEIGHT, WIDTH, View, paint_office, paint_street
from scenewise.demo.shapes import UPRIGHT, WIDE, Shape

CLASSES = ("car", "person", "keyboard", "bottle")

_SETTINGS = {
    "street": (paint_street, {WIDE: "car", UPRIGHT: "person"}),
    "office": (paint_office, {WIDE: "keyboard", UPRIGHT: "bottle"}),
}
# How far towards the viewer the object stands that a shape takes its size from.
_REACH = {"object": 1.0, "floating": 0.4, "miniature": 0.0}
_PLACING_TRIES = 8
_GAP = 4


@dataclass(frozen=True, eq=False)
class Scene:
    """A picture, its objects as indices into `CLASSES`, and its `name`: "street" or "office"."""

    pixels: Pixels
    labels: Labels
    name: str


def render_scene(rng: np.random.Generator) -> Scene:
    """Return a random street or office, 320 by 240, with at least one object. No two shapes overlap."""
    name = str(rng.choice(list(_SETTINGS)))
    paint, meanings = _SETTINGS[name]
    horizon = rng.uniform(65, 115)
    view = View(centre=rng.uniform(0.25, 0.75) * WIDTH, horizon=horizon, ground=horizon + 42)
    picture = paint(rng, view)

    roles = ["object"] * rng.integers(2, 6) + ["floating"] * rng.integers(3) + ["miniature"] * rng.integers(2)
    placed, boxes, class_ids = np.zeros((0, 4)), [], []
    for role in roles:
        shape = (WIDE, UPRIGHT)[rng.integers(2)]
        tries = (_propose(rng, view, shape, role) for _ in range(_PLACING_TRIES))
        box = next((box for box in tries if not intersections(np.array([box]), placed).any()), None)
        if box is None:
            continue
        x0, y0, x1, y1 = box
        sprite, margin = shape.render(rng, x1 - x0, y1 - y0)
        picture.paste(sprite, (x0 - margin, y0 - margin), sprite)
        placed = np.vstack([placed, [x0 - _GAP, y0 - _GAP, x1 + _GAP, y1 + _GAP]])
        if role == "object":
            boxes.append(box)
            class_ids.append(CLASSES.index(meanings[shape]))
    return Scene(np.array(picture), Labels(boxes, class_ids), name)


def write_scenes(folder: Path, train: int, val: int, seed: int = 0) -> Path:
    """Write that many scenes as a YOLO set, in place of any written there before, and return its data.yaml.

    Beside it, `train-scenes.csv` and `val-scenes.csv` say which images are streets and which are offices.
    """
    splits = {"train": train, "val": val}
    for (split, count), rng in zip(splits.items(), np.random.default_rng(seed).spawn(len(splits)), strict=True):
        images, labels = folder / "images" / split, folder / "labels" / split
        for place in (images, labels):
            place.mkdir(parents=True, exist_ok=True)
            for stale in place.glob("scene-[0-9][0-9][0-9][0-9].*"):
                stale.unlink()
        names = ["file,scene\n"]
        for index in range(count):
            scene = render_scene(rng)
            Image.fromarray(scene.pixels).save(images / f"scene-{index:04}.jpg", quality=92, subsampling=0)
            xyxy = scene.labels.xyxy / [WIDTH, HEIGHT, WIDTH, HEIGHT]
            rows = np.column_stack([scene.labels.class_ids, centres(xyxy), sizes(xyxy)])
            np.savetxt(labels / f"scene-{index:04}.txt", rows, fmt="%d %.6f %.6f %.6f %.6f")
            names.append(f"images/{split}/scene-{index:04}.jpg,{scene.name}\n")
        (folder / f"{split}-scenes.csv").write_text("".join(names), encoding="utf-8")
    description = {split: f"images/{split}" for split in splits} | {"names": list(CLASSES)}
    path = folder / "data.yaml"
    path.write_text(yaml.safe_dump(description, sort_keys=False), encoding="utf-8")
    return path


def _propose(rng: np.random.Generator, view: View, shape: Shape, role: str) -> tuple[int, int, int, int]:
    """Return a box inside the image. Every role has a size that some real object has, so size alone cannot decide."""
    farthest, nearest = view.ground + 28, HEIGHT - 4
    foot = farthest + (nearest - farthest) * rng.uniform(0, _REACH[role])
    height = round(shape.rise * (foot - view.horizon) * rng.uniform(0.92, 1.08))
    width = round(height * shape.aspect * rng.uniform(0.92, 1.08))
    if role == "miniature":
        foot = nearest
    elif role == "floating":
        foot = rng.uniform(height + 4, view.ground - 25)
    left, bottom = int(rng.integers(2, WIDTH - width - 1)), round(foot)
    return left, bottom - height, left + width, bottom
