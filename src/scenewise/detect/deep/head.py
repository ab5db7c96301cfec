"""The dense head: for each cell, how well it sees each class, and how far the object's four sides are."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from scenewise.arrays import Floats, Ints
from scenewise.boxes import centres, sizes
from scenewise.dataset import Labels
from scenewise.detect.deep.cache import Example
from scenewise.detect.deep.geometry import SUBCELLS, cell_centres
from scenewise.detect.deep.layers import TokenInput, Trunk
from scenewise.learn.export import export

_WIDTH = 64
_CELL_WIDTH = 48
_CORE = 0.6  # the share of a box, along each axis, whose cells answer for it
_CORE_RADII = (0.9 / SUBCELLS, 6.0)  # at least to the nearest cell
_BACKGROUND_WEIGHT = 0.3
_BOX_WEIGHT = 2.0
_SETTLED = -4.0  # background under this logit has a focal loss too small to be worth computing


class Head(nn.Module):
    """Maps tokens (n, rows, columns, channels) to class logits and distances in patches, a row for each cell."""

    def __init__(self, scales: Floats, classes: int) -> None:
        super().__init__()
        self.tokens = TokenInput(scales, 2 * _WIDTH)
        self.trunk = Trunk(_WIDTH)
        self.split = nn.Conv2d(2 * _WIDTH, SUBCELLS**2 * _CELL_WIDTH, 1)
        self.out = nn.Linear(_CELL_WIDTH, classes + 4)
        self.out.weight.data *= 0.1
        self.out.bias.data = torch.tensor([-4.5] * classes + [0.5] * 4)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        return self.read(self.cells(tokens))

    def cells(self, tokens: Tensor) -> Tensor:
        """Return each cell's features. Half of the input skips the trunk, and so keeps what the patch itself is."""
        spread, local = self.tokens(tokens).split(_WIDTH, dim=1)
        x: Tensor = self.split(torch.cat([self.trunk(spread), local.relu()], dim=1)).relu().permute(0, 2, 3, 1)
        return x.reshape(-1, x.shape[2], SUBCELLS, SUBCELLS * _CELL_WIDTH).transpose(1, 2).reshape(-1, _CELL_WIDTH)

    def read(self, cells: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits and distances of these cells. A distance is negative for a cell just outside its box."""
        # In bfloat16 every new number of cells would compile, and keep, a kernel of its own.
        with torch.autocast("cpu", enabled=False):
            y = self.out(cells.float())
        return y[:, :-4], y[:, -4:].clamp(max=6).exp() - 0.5

    def to_onnx(self) -> bytes:
        tokens = np.zeros((1, 3, 5, self.tokens.in_channels), dtype=np.int8)
        return export(self, {"tokens": (tokens, {1: "rows", 2: "columns"})})


@dataclass(frozen=True, eq=False)
class Targets:
    """The `cells` that answer for an object, each with its `distances`, class and weight; and the `unsure` cells."""

    cells: Ints
    distances: Floats
    class_ids: Ints
    weights: Floats
    unsure: Ints


def assign(labels: Labels, rows: int, columns: int) -> Targets:
    """Give each cell to the object whose centre is nearest, measured in that object's own size."""
    points = cell_centres(rows, columns)
    wanted, ignored = labels[~labels.ignored], labels.xyxy[labels.ignored]
    radii = np.clip(sizes(wanted.xyxy) / 2 * _CORE, *_CORE_RADII)
    x, y = ((points[:, None, axis] - centres(wanted.xyxy)[:, axis]) / radii[:, axis] for axis in (0, 1))
    remoteness = np.column_stack([x**2 + y**2, np.ones(len(points))])  # the last column stands for the background
    owners = remoteness.argmin(axis=1)
    cells = np.flatnonzero(owners < len(wanted))
    owners = owners[cells]
    weights = np.exp(-remoteness[cells, owners])
    weights /= np.bincount(owners, weights)[owners] ** 0.75  # so a large object counts only a little more
    distances = np.hstack([points[cells] - wanted.xyxy[owners, :2], wanted.xyxy[owners, 2:] - points[cells]])
    slack = 0.5 / SUBCELLS
    inside = (points[:, None] > ignored[:, :2] - slack) & (points[:, None] < ignored[:, 2:] + slack)
    unsure = np.flatnonzero(np.any(inside.all(axis=2), axis=1))
    return Targets(cells, distances.astype(np.float32), wanted.class_ids[owners], weights.astype(np.float32), unsure)


class HeadLessons:
    """Batches of views of one shape, and their loss: quality focal loss (Li et al. 2020) and generalised IoU."""

    def __init__(self, examples: Sequence[Example], box_counts: Ints, batch: int) -> None:
        self.images = np.array([example.image for example in examples])
        self._examples, self._batch = examples, batch
        self._targets = [assign(example.labels, *example.tokens.shape[:2]) for example in examples]
        shapes: dict[tuple[int, ...], int] = defaultdict(lambda: len(shapes))
        self._shapes = np.array([shapes[example.tokens.shape] for example in examples])
        # Half of a rare class's lift comes from being shown more often, and half from weighing more.
        rarity = np.maximum(box_counts, 1) ** -0.5
        rarity /= rarity @ box_counts / box_counts.sum()
        self.priorities = np.sqrt([rarity[targets.class_ids].max(initial=1.0) for targets in self._targets])
        self._class_weights = np.where(rarity > 1, np.sqrt(rarity), rarity).astype(np.float32)
        self._usual_weight = batch * max(float(np.mean([targets.weights.sum() for targets in self._targets])), 0.1)

    def loss(self, head: Head, chances: Floats, rng: np.random.Generator) -> Tensor:
        """Return the loss on a batch of examples, drawn by their `chances`."""
        alike = chances * (self._shapes == rng.choice(self._shapes, p=chances))
        picks = rng.choice(len(alike), self._batch, p=alike / alike.sum())
        batch = [self._targets[pick] for pick in picks]
        features = head.cells(torch.from_numpy(np.stack([self._examples[pick].tokens for pick in picks])))
        starts = np.arange(self._batch) * (len(features) // self._batch)
        cells = np.concatenate([start + targets.cells for start, targets in zip(starts, batch, strict=True)])
        unsure = np.concatenate([start + targets.unsure for start, targets in zip(starts, batch, strict=True)])
        class_ids = np.concatenate([targets.class_ids for targets in batch])
        weights = torch.from_numpy(np.concatenate([t.weights for t in batch]) * self._class_weights[class_ids])

        with torch.no_grad():
            background = (
                torch.addmm(head.out.bias[:-4, None], head.out.weight[:-4], features.T).amax(dim=0) > _SETTLED
            ).numpy()
        background[cells] = background[unsure] = False
        rows = torch.from_numpy(np.concatenate([cells, np.flatnonzero(background)]))
        logits, distances = head.read(features.index_select(0, rows))

        truth = torch.from_numpy(np.concatenate([targets.distances for targets in batch]))
        iou, generalised_iou = overlaps(distances[: len(cells)], truth)
        own = (torch.arange(len(cells)), torch.from_numpy(class_ids))
        quality = torch.zeros_like(logits).index_put_(own, iou.detach().clamp(min=0.1))
        emphasis = torch.full_like(logits, _BACKGROUND_WEIGHT).index_put_(own, weights)
        entropy = functional.binary_cross_entropy_with_logits(logits, quality, emphasis, reduction="none")
        focal = (entropy * (logits.sigmoid() - quality).square()).sum()
        return (focal + _BOX_WEIGHT * (weights * (1 - generalised_iou)).sum()) / self._usual_weight


def overlaps(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Return IoU and generalised IoU of paired boxes, given as distances from one point to their sides."""

    def area(distances: Tensor) -> Tensor:
        extent = (distances[:, :2] + distances[:, 2:]).clamp(min=0)
        return extent[:, 0] * extent[:, 1]

    shared, hull = area(torch.minimum(a, b)), area(torch.maximum(a, b))
    union = area(a) + area(b) - shared
    return shared / union, shared / union - (hull - union) / hull
