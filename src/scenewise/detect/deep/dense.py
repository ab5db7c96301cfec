"""What dense heads share: which cells answer for an object, what each cell says, and the loss on that."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from scenewise.arrays import Bools, Floats, Ints
from scenewise.boxes import centres, sizes
from scenewise.dataset import Labels
from scenewise.detect.deep.geometry import SUBCELLS, cell_centres

CELL_WIDTH = 48
_CORE = 0.6  # the share of a box, along each axis, whose cells answer for it
_CORE_RADII = (0.9 / SUBCELLS, 6.0)  # at least to the nearest cell
_BACKGROUND_WEIGHT = 0.3
_BOX_WEIGHT = 2.0
_SETTLED = -4.0  # background under this logit has a focal loss too small to be worth computing
_PLAUSIBLE = -3.2  # in a partly labelled image; any higher, and unlabelled objects are memorised as background


class Readout(nn.Linear):
    """Maps cells' features to class logits, and to distances, which are negative for a cell just outside its box."""

    def __init__(self, classes: int) -> None:
        super().__init__(CELL_WIDTH, classes + 4)
        self.weight.data *= 0.1
        self.bias.data = torch.tensor([-4.5] * classes + [0.5] * 4)

    def forward(self, cells: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        # In bfloat16 every new number of cells would compile, and keep, a kernel of its own.
        with torch.autocast("cpu", enabled=False):
            y = super().forward(cells.float())
        return y[:, :-4], y[:, -4:].clamp(max=6).exp() - 0.5


@dataclass(frozen=True, eq=False)
class Balance:
    """Half of a rare class's lift comes from being shown more often, and half from its `weights`."""

    rarity: Floats
    weights: Floats

    @staticmethod
    def of(box_counts: Ints) -> "Balance":
        rarity = np.maximum(box_counts, 1) ** -0.5
        rarity /= rarity @ box_counts / box_counts.sum()
        return Balance(rarity, np.where(rarity > 1, np.sqrt(rarity), rarity).astype(np.float32))

    def priority(self, class_ids: Ints) -> float:
        """Return how often to show a view with objects of these classes."""
        return float(np.sqrt(self.rarity[class_ids].max(initial=1.0)))


@dataclass(frozen=True, eq=False)
class Targets:
    """The `cells` that answer for an object, each with its `distances`, class and weight; and the `unsure` cells.

    `explained` marks every cell that lies in a labelled box.
    """

    cells: Ints
    distances: Floats
    class_ids: Ints
    weights: Floats
    unsure: Ints
    explained: Bools


def assign(labels: Labels, rows: int, columns: int) -> Targets:
    """Give each cell to the object whose centre is nearest, measured in that object's own size."""
    points = cell_centres(rows, columns)
    wanted = labels[~labels.ignored]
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
    across, down = points[:, :1], points[:, 1:]
    left, top, right, bottom = (labels.xyxy + slack * np.array([-1, -1, 1, 1])).T
    inside: Bools = (across > left) & (across < right) & (down > top) & (down < bottom)
    return Targets(
        cells,
        distances.astype(np.float32),
        wanted.class_ids[owners],
        weights.astype(np.float32),
        np.flatnonzero(inside[:, labels.ignored].any(axis=1)),
        np.any(inside, axis=1),
    )


def dense_loss(
    readout: Readout, features: Tensor, batch: Sequence[Targets], balance: Balance, unboxed: Bools | None = None
) -> Tensor:
    """Return quality focal loss (Li et al. 2020) and generalised IoU loss, summed over the cells of a batch of views.

    Where `unboxed` (views, classes), what looks like an object is not taught as background, unless a box explains it.
    """
    each = len(features) // len(batch)
    cells = np.concatenate([view * each + targets.cells for view, targets in enumerate(batch)])
    unsure = np.concatenate([view * each + targets.unsure for view, targets in enumerate(batch)])
    class_ids = np.concatenate([targets.class_ids for targets in batch])
    weights = torch.as_tensor(np.concatenate([targets.weights for targets in batch]) * balance.weights[class_ids])

    with torch.no_grad():
        best = torch.addmm(readout.bias[:-4, None], readout.weight[:-4], features.T).amax(dim=0)
    background = (best > _SETTLED).cpu().numpy()
    background[cells] = background[unsure] = False
    rows = np.concatenate([cells, np.flatnonzero(background)])
    logits, distances = readout(features.index_select(0, torch.as_tensor(rows)))

    truth = torch.as_tensor(np.concatenate([targets.distances for targets in batch]))
    iou, generalised_iou = overlaps(distances[: len(cells)], truth)
    own = (torch.arange(len(cells)), torch.as_tensor(class_ids))
    quality = torch.zeros_like(logits).index_put_(own, iou.detach().clamp(min=0.1))
    emphasis = torch.full_like(logits, _BACKGROUND_WEIGHT)
    if unboxed is not None and unboxed.any():
        unexplained = ~np.concatenate([targets.explained for targets in batch])[rows, None]
        emphasis[torch.as_tensor(unboxed[rows // each] & unexplained) & (logits > _PLAUSIBLE)] = 0
    entropy = functional.binary_cross_entropy_with_logits(
        logits, quality, emphasis.index_put_(own, weights), reduction="none"
    )
    focal: Tensor = (entropy * (logits.sigmoid() - quality).square()).sum()
    return focal + _BOX_WEIGHT * (weights * (1 - generalised_iou)).sum()


def overlaps(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Return IoU and generalised IoU of paired boxes, given as distances from one point to their sides."""

    def area(distances: Tensor) -> Tensor:
        extent = (distances[:, :2] + distances[:, 2:]).clamp(min=0)
        return extent[:, 0] * extent[:, 1]

    shared, hull = area(torch.minimum(a, b)), area(torch.maximum(a, b))
    union = area(a) + area(b) - shared
    return shared / union, shared / union - (hull - union) / hull
