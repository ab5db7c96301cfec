"""Running the backbone once over every training view, and keeping what the small networks learn from."""

from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from PIL import Image

from scenewise.arrays import Floats, Ints, Pixels
from scenewise.dataset import Dataset, Labels
from scenewise.detect.base import Job
from scenewise.detect.deep.collage import collages_of
from scenewise.detect.deep.geometry import Tokens
from scenewise.detect.deep.reducer import fit_reducer
from scenewise.detect.deep.views import View, views_of
from scenewise.features.backbone import Backbone
from scenewise.features.frame import Shared
from scenewise.features.runtime import Network
from scenewise.features.windows import PATCH, Sampling
from scenewise.io.images import load_image
from scenewise.learn.export import export
from scenewise.parallel import in_parallel
from scenewise.progress import reported

_PIXEL_BYTES = 600e6
_REDUCER_PATCHES = 40_000


@dataclass(frozen=True, eq=False)
class Example:
    """One view of the image at position `image`. Only as many keep their `pixels` as the refiner has use for."""

    image: int
    tokens: Tokens
    labels: Labels
    pixels: Pixels | None


@dataclass(frozen=True, eq=False)
class Cache:
    """The examples, the `reducer` that made their tokens with its channels' `scales`, and each image's gist work."""

    examples: list[Example]
    reducer: Network
    scales: Floats
    shared: dict[int, Shared]


def fill_cache(job: Job, backbone: Backbone, views_each: float) -> Cache:
    """Encode `views_each` views of every image, on average. The first few also serve to fit the reducer."""
    rng = np.random.default_rng([job.seed, 0])
    order = rng.permutation(len(job.dataset))
    counts = np.diff(np.floor(np.arange(len(order) + 1) * views_each)).astype(int)[np.argsort(order)]
    with_pixels = _views_with_pixels(job.dataset, counts, backbone.sampling, rng)
    fold_of = sum((number * np.isin(range(len(order)), fold) for number, fold in enumerate(job.folds, 1)), 0 * order)
    shared: dict[int, Shared] = {}

    def render(position: int) -> list[tuple[int, int, View]]:
        sample, chance = job.dataset.samples[position], np.random.default_rng([job.seed, 1, position])
        if job.crops:
            # Only images of one fold share a collage, or a blind detector would see its own fold.
            company = [job.dataset.samples[other] for other in np.flatnonzero(fold_of == fold_of[position])]
            views = collages_of(sample, company, backbone.sampling, chance)
        else:
            views = views_of(Image.fromarray(load_image(str(sample.path))), sample.labels, backbone.sampling, chance)
        return [(position, index, view) for index, view in enumerate(islice(views, counts[position]))]

    def encode(item: tuple[int, int, View]) -> tuple[int, int, View, Floats]:
        position, index, view = item
        tokens, summary = backbone.encode(view.pixels)
        if index == 0 and not job.crops:
            backbone.share(shared.setdefault(position, {}), summary)
        return *item, tokens

    def reduce(item: tuple[int, int, View, Floats]) -> Example:
        position, index, view, tokens = item
        return Example(
            position, reducer(tokens)[0], view.labels, view.pixels if (position, index) in with_pixels else None
        )

    views = chain.from_iterable(in_parallel(render, order.tolist()))
    encoded = reported(in_parallel(encode, views), int(counts.sum()), "Looking at the images", job.progress)
    first = list(islice(encoded, _REDUCER_PATCHES // backbone.sampling.whole))
    fitted = fit_reducer([(tokens, view.labels) for _, _, view, tokens in first], rng)
    reducer = Network(export(fitted, {"tokens": (first[0][3], {0: "rows", 1: "columns"})}))
    waiting = (first.pop(0) for _ in range(len(first)))  # lets go of each one's wide tokens once they are reduced
    examples = list(in_parallel(reduce, chain(waiting, encoded)))
    return Cache(examples, reducer, fitted.scales.numpy(), shared)


def _views_with_pixels(
    dataset: Dataset, counts: Ints, sampling: Sampling, rng: np.random.Generator
) -> set[tuple[int, int]]:
    """Return the image and index of the views that keep their pixels: one of each image in turn, rare classes first."""
    boxes = dataset.box_counts()
    wanted = [sample.labels.class_ids[~sample.labels.ignored] for sample in dataset.samples]
    views = [(image, index) for image, count in enumerate(counts) if len(wanted[image]) for index in range(count)]
    # Where there are tiles, the first view is the whole image, in which the objects are too small to learn from.
    turns = [(index - bool(sampling.tiled)) % counts[image] for image, index in views]
    ranked = np.lexsort((rng.random(len(views)) * [boxes[wanted[image]].min() for image, _ in views], turns))
    return {views[rank] for rank in ranked[: int(_PIXEL_BYTES / (sampling.whole * PATCH**2 * 3))]}
