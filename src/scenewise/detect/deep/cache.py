"""Running the backbone once over every training view, and keeping what the small networks learn from."""

from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from PIL import Image

from scenewise.arrays import Bools, Floats, Ints
from scenewise.dataset import Dataset, Labels
from scenewise.detect.base import Job
from scenewise.detect.deep.collage import collages_of
from scenewise.detect.deep.reducer import Reducer, fit_reducer
from scenewise.detect.deep.views import View, views_of
from scenewise.features.backbone import Backbone
from scenewise.features.frame import Shared
from scenewise.features.runtime import Network
from scenewise.features.windows import PATCH, Sampling
from scenewise.io.images import load_image
from scenewise.io.spool import Kept, Spool
from scenewise.learn.export import export
from scenewise.parallel import in_parallel
from scenewise.progress import reported

_PIXEL_BYTES = 600e6
_TOKEN_BYTES = 400e6
_REDUCER_PATCHES = 40_000


@dataclass(frozen=True, eq=False)
class Example:
    """One view of the image at position `image`. Only as many keep their `pixels` as there is use for.

    `ranks` give each patch the share of the patches that thinning keeps sooner. Objects of the `unboxed` classes may
    be there with no label.
    """

    image: int
    tokens: Kept
    labels: Labels
    pixels: Kept | None
    ranks: Floats
    unboxed: Bools


@dataclass(frozen=True, eq=False)
class Cache:
    """The examples, the `reducer` that made their tokens as a network and as `fitted`, and each image's gist work."""

    examples: list[Example]
    reducer: Network
    fitted: Reducer
    shared: dict[int, Shared]


def fill_cache(job: Job, backbone: Backbone, views_each: float, all_pixels: bool) -> Cache:
    """Encode `views_each` views of every image, on average. The first few also serve to fit the reducer."""
    rng = np.random.default_rng([job.seed, 0])
    order = rng.permutation(len(job.dataset))
    counts = np.diff(np.floor(np.arange(len(order) + 1) * views_each)).astype(int)[np.argsort(order)]
    with_pixels = _views_with_pixels(job.dataset, counts, backbone.sampling, rng)
    fold_of = sum((number * np.isin(range(len(order)), fold) for number, fold in enumerate(job.folds, 1)), 0 * order)
    complete = [(fold, sample) for fold, sample in zip(fold_of, job.dataset.samples, strict=True) if sample.is_complete]
    company = [[sample for fold, sample in complete if fold == k] for k in range(len(job.folds) + 1)]
    shared: dict[int, Shared] = {}
    spool = Spool(_TOKEN_BYTES)

    def render(position: int) -> list[tuple[int, int, View]]:
        sample, chance = job.dataset.samples[position], np.random.default_rng([job.seed, 1, position])
        if job.crops:
            # Only images of one fold share a collage, or a blind detector would see its own fold.
            others = company[fold_of[position]] or [sample]
            views = collages_of(sample, others, backbone.sampling, chance)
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
        fits = tokens[..., : len(probe)] @ probe
        ranks = (np.argsort(np.argsort(-fits, axis=None)).reshape(fits.shape) / fits.size).astype(np.float16)
        (reduced,), unboxed = reducer(tokens), job.dataset.samples[position].unboxed(len(job.dataset.classes))
        if (position, index) in with_pixels:
            return Example(position, reduced, view.labels, view.pixels, ranks, unboxed)
        pixels = spool.keep(view.pixels) if all_pixels else None
        return Example(position, spool.keep(reduced), view.labels, pixels, ranks, unboxed)

    views = chain.from_iterable(in_parallel(render, order.tolist()))
    encoded = reported(in_parallel(encode, views), int(counts.sum()), "Looking at the images", job.progress)
    first = list(islice(encoded, _REDUCER_PATCHES // backbone.sampling.whole))
    fitted = fit_reducer([(tokens, view.labels) for _, _, view, tokens in first], rng)
    reducer = Network(export(fitted, {"tokens": (first[0][3], {0: "rows", 1: "columns"})}))
    probe = fitted.probe.numpy()
    waiting = (first.pop(0) for _ in range(len(first)))  # lets go of each one's wide tokens once they are reduced
    examples = list(in_parallel(reduce, chain(waiting, encoded)))
    return Cache(examples, reducer, fitted, shared)


def _views_with_pixels(
    dataset: Dataset, counts: Ints, sampling: Sampling, rng: np.random.Generator
) -> set[tuple[int, int]]:
    """Return the image and index of the views that keep their pixels: one of each image in turn, rare classes first."""
    boxes = dataset.box_counts()
    wanted = [sample.labels.class_ids[~sample.labels.ignored] for sample in dataset.samples]
    views = [(image, index) for image, own in enumerate(wanted) if len(own) for index in range(counts[image])]
    # Where there are tiles, the first view is the whole image, in which the objects are too small to learn from.
    turns = [(index - bool(sampling.tiled)) % counts[image] for image, index in views]
    ranked = np.lexsort((rng.random(len(views)) * [boxes[wanted[image]].min() for image, _ in views], turns))
    return {views[rank] for rank in ranked[: int(_PIXEL_BYTES / (sampling.whole * PATCH**2 * 3))]}
