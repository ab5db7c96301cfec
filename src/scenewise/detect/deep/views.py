"""The pictures that training shows the backbone: each image as it is, then shifted, zoomed, mirrored and recoloured."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from scenewise.arrays import Pixels
from scenewise.boxes import areas, centres, clip, sizes
from scenewise.dataset import Labels
from scenewise.detect.deep.geometry import mirrored
from scenewise.features.windows import LEAST_SIDE, Sampling, Window

_LEAST_VISIBLE = 0.3
_FINEST_SHARE = 0.75
_NEAR_OBJECT_SHARE = 0.8


@dataclass(frozen=True, eq=False)
class View:
    """A window's pixels, and its labels in patches. Objects that it shows too little of are marked difficult."""

    pixels: Pixels
    labels: Labels


def views_of(image: Image.Image, labels: Labels, sampling: Sampling, rng: np.random.Generator) -> Iterator[View]:
    """Yield the whole image exactly as detection will see it, then random variations without end."""
    levels = sampling.levels(*image.size)
    yield view_in(image, labels, levels[0][0], finest=len(levels) == 1)
    mirror = True
    while True:
        level = levels[-1] if rng.random() < _FINEST_SHARE else levels[rng.integers(len(levels))]
        window = _shaken(level[0], rng) if level is levels[0] else _placed(level[0], image.size, labels, rng)
        view = recoloured(view_in(image, labels, window, finest=level is levels[-1]), rng)
        yield flipped(view, window.columns) if mirror else view
        mirror = not mirror


def recoloured(view: View, rng: np.random.Generator) -> View:
    """Return the view under a slightly different light. Hue hardly moves, since it can be what tells classes apart."""
    curve = 255 * np.linspace(0, 1, 256) ** np.exp(rng.uniform(-0.25, 0.25))
    gains = rng.uniform(0.8, 1.15) * rng.uniform(0.95, 1.05, (3, 1))
    table = (gains * curve).clip(0, 255).astype(int).ravel().tolist()
    return replace(view, pixels=np.array(Image.fromarray(view.pixels).point(table)))


def view_in(image: Image.Image, labels: Labels, window: Window, finest: bool) -> View:
    whole = window.to_grid(labels.xyxy)
    seen = clip(whole, window.columns, window.rows)
    unfair = (areas(seen) < _LEAST_VISIBLE * areas(whole)) | (sizes(seen).min(axis=1) < 0.02)
    if not finest:
        unfair |= sizes(whole).max(axis=1) < LEAST_SIDE / 2
    return View(window.cut(image), Labels(seen, labels.class_ids, difficult=labels.ignored | unfair)[areas(seen) > 0])


def _shaken(whole: Window, rng: np.random.Generator) -> Window:
    zoom, stretch = np.exp(rng.uniform(np.log(0.65), np.log(1.3))), np.exp(rng.uniform(-0.12, 0.12))
    width, height = whole.width * zoom * stretch, whole.height * zoom / stretch
    left, top = rng.random(2) * [whole.width - width, whole.height - height]
    return replace(whole, left=left, top=top, width=width, height=height)


def _placed(tile: Window, image_size: tuple[int, int], labels: Labels, rng: np.random.Generator) -> Window:
    """Return a tile of about the same size, which mostly holds an object: in a sparse image few tiles do."""
    side = tile.width * np.exp(rng.uniform(-0.25, 0.25))
    room = np.array(image_size) - side
    corner = rng.random(2) * room
    wanted = labels[~labels.ignored]
    if len(wanted) and rng.random() < _NEAR_OBJECT_SHARE:
        rarity = 1 / np.sqrt(np.bincount(wanted.class_ids)[wanted.class_ids])
        corner = rng.choice(centres(wanted.xyxy), p=rarity / rarity.sum()) - side * rng.uniform(0.1, 0.9, 2)
    left, top = corner.clip(0, room.clip(0))
    return replace(tile, left=left, top=top, width=side, height=side)


def flipped(view: View, columns: int) -> View:
    xyxy = mirrored(view.labels.xyxy) * [-1, 1, -1, 1] + [columns, 0, columns, 0]
    return View(np.ascontiguousarray(view.pixels[:, ::-1]), replace(view.labels, xyxy=xyxy))
