"""The student's layers: a frozen front, a trunk that is fine-tuned, and a dense head with a cell for every 8 pixels."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from scenewise.arrays import Floats
from scenewise.detect.deep.dense import CELL_WIDTH, Readout
from scenewise.detect.deep.layers import Trunk
from scenewise.detect.student.detector import SHRUNK_PATCH, UNIT
from scenewise.detect.student.mobilenet import stage, stem, width_of
from scenewise.features.dinov2 import DEVIATION, MEAN
from scenewise.features.windows import PATCH
from scenewise.learn.export import export

_WIDTH = 64
_GAIN = 0.25  # brings the trunk's outputs to about unit size
_EXAMPLE = np.zeros((1, 70, 98, 3), np.uint8)


class Maps(NamedTuple):
    """Features at strides 8, 16 and 32."""

    fine: Tensor
    middle: Tensor
    coarse: Tensor


class Front(nn.Module):
    """From pixels (n, height, width, 3) to stride 8. It is dear to train, and knows edges already."""

    def __init__(self, weights: Mapping[str, Floats]) -> None:
        super().__init__()
        self.layers = nn.Sequential(stem(weights), *(stage(weights, number) for number in range(3)))
        # Shrinking by two products of matrices takes a third of the time of a resizing operator.
        fine_grid = np.arange(PATCH * SHRUNK_PATCH)
        overlaps = np.eye(PATCH)[fine_grid // SHRUNK_PATCH].T @ np.eye(SHRUNK_PATCH)[fine_grid // PATCH] / PATCH
        self.down = torch.tensor(overlaps.T, dtype=torch.float32)
        self.across = torch.tensor(np.kron(overlaps, np.diag(1 / DEVIATION)), dtype=torch.float32)
        self.offsets = torch.tensor(np.tile(-MEAN / DEVIATION, SHRUNK_PATCH), dtype=torch.float32)

    def forward(self, pixels: Tensor) -> Tensor:
        count, width = pixels.shape[0], pixels.shape[2] // PATCH * SHRUNK_PATCH
        narrow = pixels.float().reshape(-1, PATCH * 3) @ self.across + self.offsets
        shrunk = self.down @ narrow.reshape(-1, PATCH, width * 3)
        fine: Tensor = self.layers(shrunk.reshape(count, -1, width, 3).permute(0, 3, 1, 2))
        return fine

    def to_onnx(self) -> bytes:
        return export(self, {"pixels": (_EXAMPLE, {0: "images", 1: "height", 2: "width"})})


class StudentHead(nn.Module):
    def __init__(self, weights: Mapping[str, Floats], classes: int) -> None:
        super().__init__()
        self.fine = nn.Conv2d(width_of(weights, 2), CELL_WIDTH, 1)
        self.middle = nn.Conv2d(width_of(weights, 4), _WIDTH, 1)
        self.coarse = nn.Conv2d(width_of(weights, 5), _WIDTH, 1)
        self.trunk = Trunk(_WIDTH)
        self.split = nn.Conv2d(_WIDTH, 4 * CELL_WIDTH, 1)
        self.detail = Trunk(CELL_WIDTH, (1,))
        self.out = Readout(classes)

    def forward(self, maps: Maps) -> Tensor:
        """Return each cell's features, row by row."""
        wide = self.trunk((self.middle(maps.middle) + doubled(self.coarse(maps.coarse), maps.middle)) * _GAIN)
        spread = _cut_to(functional.pixel_shuffle(self.split(wide.relu()), 2), maps.fine)
        cells: Tensor = self.detail(spread + self.fine(maps.fine) * _GAIN)
        return cells.relu().permute(0, 2, 3, 1).reshape(-1, CELL_WIDTH)


class StudentNetwork(nn.Module):
    """All that learns. `mimic` predicts the teacher's tokens from the trunk, which the refiner then reads."""

    def __init__(self, weights: Mapping[str, Floats], classes: int, token_width: int) -> None:
        super().__init__()
        self.middle = nn.Sequential(stage(weights, 3, learns=True), stage(weights, 4, learns=True))
        self.coarse = stage(weights, 5, learns=True)
        self.head = StudentHead(weights, classes)
        self.mimic = nn.ModuleList(nn.Conv2d(width_of(weights, number), token_width, 1) for number in (4, 5))

    def maps(self, fine: Tensor) -> Maps:
        middle = self.middle(fine)
        return Maps(fine, middle, self.coarse(middle))

    def tokens(self, maps: Maps) -> Tensor:
        guess: Tensor = self.mimic[0](maps.middle * _GAIN) + doubled(self.mimic[1](maps.coarse * _GAIN), maps.middle)
        return guess


class Whole(nn.Module):
    """What `Student` runs. Its tokens are the mimicked ones, on the teacher's grid and in its bytes."""

    def __init__(self, front: Front, network: StudentNetwork, scales: Floats) -> None:
        super().__init__()
        self.front, self.network, self.levels = front, network, torch.from_numpy(1 / scales)[:, None, None]

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        maps, head = self.network.maps(self.front(pixels)), self.network.head
        logits, distances = head.out(head(maps))
        levels = self.network.tokens(maps) * self.levels
        # The factor is a little over, so that rounding never leaves the grid a patch short.
        tokens = functional.interpolate(levels, scale_factor=UNIT + 1e-4, mode="bilinear").permute(0, 2, 3, 1)
        tokens = tokens[0, : pixels.shape[1] // PATCH, : pixels.shape[2] // PATCH].clamp(-127, 127).to(torch.int8)
        return logits, distances, tokens, torch.cat([maps.middle.mean((2, 3)), maps.coarse.mean((2, 3))], dim=1)

    def to_onnx(self) -> bytes:
        return export(self, {"pixels": (_EXAMPLE, {1: "height", 2: "width"})})


def doubled(coarse: Tensor, like: Tensor) -> Tensor:
    return _cut_to(functional.interpolate(coarse, scale_factor=2.0), like)


def _cut_to(x: Tensor, like: Tensor) -> Tensor:
    return x[:, :, : like.shape[2], : like.shape[3]]
