"""Views for a set of tight crops, which say nothing of an object's size in a scene: collages at every size."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice

import numpy as np
from PIL import Image

from scenewise.boxes import areas, clip
from scenewise.dataset import Labels, Sample
from scenewise.detect.deep.views import View, views_of
from scenewise.features.windows import Sampling
from scenewise.io.images import load_image

_WIDTH, _HEIGHT = 640, 480
_SIDES = (40, 400)
_COMPANY = 7
_ALONE_SHARE = 0.15  # so that a crop on its own is still recognised


def collages_of(
    sample: Sample, company: Sequence[Sample], sampling: Sampling, rng: np.random.Generator
) -> Iterator[View]:
    """Yield views without end, nearly all of rows of the sample's image and a few others'."""
    while True:
        samples = [sample, *(company[pick] for pick in rng.integers(len(company), size=_COMPANY))]
        pieces = [(Image.fromarray(load_image(str(piece.path))), piece.labels) for piece in samples]
        image, labels = pieces[0] if rng.random() < _ALONE_SHARE else _collage(pieces, rng)
        yield from islice(views_of(image, labels, sampling, rng), pick := int(rng.integers(3)), pick + 1)


def _collage(pieces: Sequence[tuple[Image.Image, Labels]], rng: np.random.Generator) -> tuple[Image.Image, Labels]:
    canvas = Image.new("RGB", (_WIDTH, _HEIGHT))
    supply = cycle(pieces)
    first = pieces[0][0]
    placed = []
    top = 0
    while top < _HEIGHT:
        height = max(8, round(np.exp(rng.uniform(*np.log(_SIDES))) * (first.height / first.width) ** 0.5))
        left = 0
        while left < _WIDTH:
            image, labels = next(supply)
            width = max(8, round(image.width * height / image.height))
            canvas.paste(image.resize((width, height), Image.Resampling.BICUBIC), (left, top))
            xyxy = labels.xyxy * ([width / image.width, height / image.height] * 2) + [left, top] * 2
            placed.append((xyxy, labels.class_ids, labels.crowd, labels.difficult))
            left += width
        top += height
    labels = Labels(*(np.concatenate(column) for column in zip(*placed, strict=True)))
    seen = clip(labels.xyxy, _WIDTH, _HEIGHT)
    return canvas, Labels(seen, labels.class_ids, difficult=labels.ignored | (areas(seen) < areas(labels.xyxy) / 2))
