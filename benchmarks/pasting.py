"""Synthetic training images for `few_labels.py`: labelled objects, pasted into other images or onto rendered ground."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

import scenewise as sw
from scenewise.boxes import areas, intersections, sizes
from scenewise.context.base import Scenes, placement
from scenewise.context.priming import fit_priming

_TRIES = 200
_MARGIN = 0.12  # of an object's size: so much of its own ground comes along, and fades out
_MOST_COVER = 0.3


def pasted(dataset: sw.Dataset, gists: np.ndarray, how: str, folder: Path, seed: int) -> list[sw.Sample]:
    """Return a synthetic image for each of the set's, with about as many new objects as a real one has, up to eight.

    `how` is "prior" or "anywhere", for more objects in the real image, or "rendered", for those alone on a blur.
    """
    rng, prior = np.random.default_rng(seed), fit_priming(Scenes(dataset, gists, np.arange(len(dataset))))
    objects = [(sample, index) for sample in dataset.samples for index in range(len(sample.labels))]
    samples = []
    for number, (sample, gist) in enumerate(zip(dataset.samples, gists, strict=True)):
        size = np.array([sample.width, sample.height])
        image, labels = Image.fromarray(sw.load_image(sample.path)), sample.labels
        if how == "rendered":
            blots = Image.fromarray(rng.integers(256, size=(*rng.integers(2, 40, 2), 3), dtype=np.uint8))
            image, labels = blots.resize(image.size, Image.Resampling.BICUBIC), sw.Labels([], [])
        for pick in rng.integers(len(objects), size=min(-(-len(objects) // len(dataset)), 8)):
            source, index = objects[pick]
            box, class_id = source.labels.xyxy[index], source.labels.class_ids[index]
            extent = sizes(box[None]) * (size.prod() / (source.width * source.height)) ** 0.5
            extents = extent * 2 ** rng.uniform(-1, 1, (_TRIES, 1))
            corners = rng.random((_TRIES, 2)) * (size - extents)
            tries = np.hstack([corners, corners + extents])
            cover = (intersections(tries, labels.xyxy) / areas(labels.xyxy)).max(axis=1, initial=0)
            chances = ((extents < size) & (extents > 4)).all(axis=1) * (cover < _MOST_COVER) * 1.0
            if how == "prior":
                chances *= np.exp(prior.log_densities(gist, class_id, placement(tries, *size)).sum(axis=1))
            if chances.any():
                place = rng.choice(tries, p=chances / chances.sum())
                _paste(image, source, box, place)
                labels = sw.Labels(np.vstack([labels.xyxy, place]), np.append(labels.class_ids, class_id))
        image.save(path := folder / f"{how}-{number}.jpg", quality=92)
        samples.append(sw.Sample(path.name, path, *image.size, labels))
    return samples


def _paste(image: Image.Image, source: sw.Sample, box: np.ndarray, place: np.ndarray) -> None:
    old, new = (np.rint(one + _MARGIN * np.tile(sizes(one[None])[0], 2) * [-1, -1, 1, 1]) for one in (box, place))
    size = tuple(sizes(new[None])[0].astype(int).tolist())
    piece = Image.fromarray(sw.load_image(source.path)).crop(old.tolist()).resize(size, Image.Resampling.BICUBIC)
    mask = Image.new("L", (40, 40))
    mask.paste(255, (3, 3, 37, 37))
    image.paste(piece, new[:2].astype(int).tolist(), mask.filter(ImageFilter.GaussianBlur(1.2)).resize(size))
