"""Choosing the resolution from the labelled objects, and how much work each part of training gets.

Budgets are in milliseconds of a two-core reference CPU, turned into counts by fixed costs and never by the clock,
so that a busy machine gives the same model.
"""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats
from scenewise.boxes import areas
from scenewise.dataset import Dataset
from scenewise.detect.base import Effort, Job
from scenewise.features.windows import FINEST_PATCH, PATCH, TILE, Sampling


@dataclass(frozen=True)
class _Budget:
    span: float  # the patches across a small object
    least_patches: int
    most_patches: int
    viewing: float  # for each image
    learning: float  # for each image
    shares: tuple[float, ...]  # of the patches, for the backbone's later blocks: the thinnings to try
    sampled: bool = False  # attention, in its earlier blocks


_BUDGETS: dict[Effort, _Budget] = {
    "quick": _Budget(1.8, 256, 850, 58, 48, ()),
    "normal": _Budget(2.1, 400, 1300, 250, 135, (0.7, 0.4, 0.2), sampled=True),
    "best": _Budget(2.5, 576, 1700, 370, 220, ()),
}
_SMALL_QUANTILE = 0.2
_TILE_BELOW = 0.5  # of the wanted span
_TILED_SPAN = 0.7  # of the wanted span
_MOST_TILED_WORK = 6.0
_MOST_VIEWS = 16
_FEWEST_VIEWED, _FEWEST_LEARNED = 80, 150  # a smaller set gets as much work as one of this many images
_CACHED_PATCHES = 3_000_000
_REFINER_STEP = 21.0


@dataclass(frozen=True)
class Plan:
    """The resolution, the number of cached `views` for each image (on average), and each network's schedule.

    `shares` are the thinnings of the backbone to prepare for and to try, and its attention may be `sampled`.
    """

    sampling: Sampling
    views: float
    head_batch: int
    head_steps: int
    refiner_steps: int
    shares: tuple[float, ...]
    sampled: bool

    def draw_shares(self, count: int, rng: np.random.Generator) -> Floats:
        """Return how far to thin each example of a batch: half of them not at all."""
        return np.where(rng.random(count) < 0.5, 1.0, rng.choice(self.shares, count)) if self.shares else np.ones(count)

    def describe(self) -> str:
        """Return the resolution in a user's terms."""
        side = round(PATCH * (self.sampling.tiled or self.sampling.whole) ** 0.5)
        tiles = ", in tiles, because the objects are small" if self.sampling.tiled else ""
        return f"images are seen at about {side} x {side} pixels, keeping their shape{tiles}"


def make_plan(job: Job) -> Plan:
    """Return the plan for a job. Only small objects make an image cost more, never its pixels alone."""
    budget, count = _BUDGETS[job.effort], len(job.dataset)
    sampling = Sampling(min(budget.most_patches, TILE**2)) if job.crops else _choose_sampling(job.dataset, budget)
    patches = sampling.whole
    work = float(np.clip(sampling.tiled / (2 * patches), 2, _MOST_TILED_WORK)) if sampling.tiled else 1.0
    view_cost = 0.055 * patches + 3.2e-5 * patches**2
    views = budget.viewing * work * max(count, _FEWEST_VIEWED) / count / view_cost
    views = min(views, _MOST_VIEWS * work, _CACHED_PATCHES / (count * patches))
    learning = budget.learning * max(count * work, _FEWEST_LEARNED)
    batch = int(np.clip(round(4000 / patches), 2, 8))
    head_step = 4 + 0.0042 * batch * patches
    least_views = 2.0 if sampling.tiled else 1.0
    steps = round(learning / head_step), round(learning / _REFINER_STEP)
    return Plan(sampling, max(views, least_views), batch, *steps, budget.shares, budget.sampled)


def _choose_sampling(dataset: Dataset, budget: _Budget) -> Sampling:
    wanted = (budget.span / _small_side(dataset)) ** 2
    pixels = [sample.width * sample.height for sample in dataset.samples]
    available, largest = float(np.median(pixels)) / FINEST_PATCH**2, max(pixels) / FINEST_PATCH**2
    if wanted * _TILE_BELOW**2 > budget.most_patches and available > 2 * budget.most_patches:
        return Sampling(TILE**2, round(min(wanted * _TILED_SPAN**2, largest)))
    return Sampling(round(float(np.clip(min(wanted, available), budget.least_patches, budget.most_patches))))


def _small_side(dataset: Dataset) -> float:
    """Return a small object's side as a share of its image's. Every class weighs the same, as it does in AP."""
    labels = [(sample.labels[~sample.labels.ignored], sample.width * sample.height) for sample in dataset.samples]
    sides = np.concatenate([np.sqrt(areas(boxes.xyxy) / pixels) for boxes, pixels in labels])
    class_ids = np.concatenate([boxes.class_ids for boxes, _ in labels])
    # The floor keeps one stray speck, in a class of its own, from deciding for all.
    weights = 1 / np.maximum(dataset.box_counts()[class_ids], 10)
    return float(np.quantile(sides, _SMALL_QUANTILE, weights=weights, method="inverted_cdf"))
