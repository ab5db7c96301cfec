"""The dense head: for each cell, how well it sees each class, and how far the object's four sides are."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from scenewise.arrays import Bools, Floats, Ints
from scenewise.detect.deep.cache import Example
from scenewise.detect.deep.dense import CELL_WIDTH, Balance, Readout, assign, dense_loss
from scenewise.detect.deep.geometry import SUBCELLS
from scenewise.detect.deep.layers import TokenInput, Trunk
from scenewise.detect.deep.plan import Plan
from scenewise.learn.export import export

_WIDTH = 64


class Head(nn.Module):
    """Maps tokens (n, rows, columns, channels) to class logits and distances in patches, a row for each cell."""

    def __init__(self, scales: Floats, classes: int) -> None:
        super().__init__()
        self.tokens = TokenInput(scales, 2 * _WIDTH)
        self.trunk = Trunk(_WIDTH)
        self.split = nn.Conv2d(2 * _WIDTH, SUBCELLS**2 * CELL_WIDTH, 1)
        self.out = Readout(classes)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        return self.out.forward(self.cells(tokens))

    def cells(self, tokens: Tensor) -> Tensor:
        """Return each cell's features. Half of the input skips the trunk, and so keeps what the patch itself is."""
        spread, local = self.tokens(tokens).split(_WIDTH, dim=1)
        x: Tensor = self.split(torch.cat([self.trunk(spread), local.relu()], dim=1)).relu().permute(0, 2, 3, 1)
        return x.reshape(-1, x.shape[2], SUBCELLS, SUBCELLS * CELL_WIDTH).transpose(1, 2).reshape(-1, CELL_WIDTH)

    def to_onnx(self) -> bytes:
        tokens = np.zeros((1, 3, 5, self.tokens.in_channels), dtype=np.int8)
        return export(self, {"tokens": (tokens, {1: "rows", 2: "columns"})})


class HeadLessons:
    """Batches of views of one shape, and their loss. The `late` channels are zeroed as thinning would."""

    def __init__(self, examples: Sequence[Example], box_counts: Ints, plan: Plan, late: Bools) -> None:
        self.images = np.array([example.image for example in examples])
        self._examples, self._plan, self._early = examples, plan, (~late).astype(np.int8)
        self._targets = [assign(example.labels, *example.tokens.shape[:2]) for example in examples]
        shapes: dict[tuple[int, ...], int] = defaultdict(lambda: len(shapes))
        self._shapes = np.array([shapes[example.tokens.shape] for example in examples])
        self._balance = Balance.of(box_counts)
        self.priorities = np.array([self._balance.priority(targets.class_ids) for targets in self._targets])
        self._usual_weight = plan.head_batch * max(float(np.mean([one.weights.sum() for one in self._targets])), 0.1)

    def loss(self, head: Head, chances: Floats, rng: np.random.Generator) -> Tensor:
        """Return the loss on a batch of examples, drawn by their `chances`."""
        alike = chances * (self._shapes == rng.choice(self._shapes, p=chances))
        picks = rng.choice(len(alike), self._plan.head_batch, p=alike / alike.sum())
        examples, targets = [self._examples[pick] for pick in picks], [self._targets[pick] for pick in picks]
        tokens = np.stack([np.asarray(example.tokens) for example in examples])
        for grid, example, share in zip(tokens, examples, self._plan.draw_shares(len(picks), rng), strict=True):
            grid[example.ranks > share] *= self._early
        features, unboxed = head.cells(torch.as_tensor(tokens)), np.array([example.unboxed for example in examples])
        return dense_loss(head.out, features, targets, self._balance, unboxed) / self._usual_weight
