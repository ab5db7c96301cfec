"""What the student learns from: ever new parts of the teacher's views, with their labels and the teacher's tokens."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from scenewise.arrays import Floats, Ints, Pixels
from scenewise.boxes import centres
from scenewise.detect.deep.cache import Example
from scenewise.detect.deep.dense import Balance, Targets, assign, dense_loss
from scenewise.detect.deep.geometry import mirrored
from scenewise.detect.deep.layers import precision
from scenewise.detect.deep.views import flipped, recoloured, view_in
from scenewise.detect.student.detector import UNIT
from scenewise.detect.student.network import StudentNetwork
from scenewise.features.crops import resample
from scenewise.features.runtime import Network
from scenewise.features.windows import PATCH, Sampling, Window

_BATCH_PATCHES = 3456
_ZOOM, _STRETCH = 0.35, 0.15  # the most, as logarithms
_NEAR_OBJECT_SHARE = 0.6
_MIMIC_WEIGHT = 1.0


@dataclass(frozen=True, eq=False)
class Batch:
    """The frozen front's map, and for each part its `targets` and the teacher's `tokens` on the student's grid."""

    front: Floats
    targets: list[Targets]
    tokens: Floats


class StudentLessons:
    def __init__(
        self, examples: Sequence[Example], box_counts: Ints, sampling: Sampling, scales: Floats, front: Network
    ) -> None:
        self.images = np.array([example.image for example in examples])
        self._examples, self._scales, self._front = examples, scales, front
        self._side = 16 if sampling.whole < 700 else 24  # patches, and a whole number of the student's units too
        self._count, self._balance = _BATCH_PATCHES // self._side**2, Balance.of(box_counts)
        self.priorities = np.array([self._balance.priority(example.labels.class_ids) for example in examples])
        rng = np.random.default_rng(0)
        parts = (self._part(examples[pick], rng) for pick in rng.integers(len(examples), size=100))
        self._usual_weight = self._count * max(float(np.mean([part[1].weights.sum() for part in parts])), 0.1)

    def batch(self, chances: Floats, rng: np.random.Generator) -> Batch:
        picks = rng.choice(len(chances), self._count, p=chances)
        pixels, targets, tokens = zip(*(self._part(self._examples[pick], rng) for pick in picks), strict=True)
        return Batch(self._front(np.stack(pixels))[0], list(targets), np.stack(tokens))

    def loss(self, network: StudentNetwork, batch: Batch, whole: bool) -> Tensor:
        """Return the loss of the `whole` network, or else of the head on a trunk that stays as it is."""
        front = torch.as_tensor(batch.front).to(precision(), memory_format=torch.channels_last)
        with torch.set_grad_enabled(whole):
            maps = network.maps(front)
        loss = dense_loss(network.head.out, network.head(maps), batch.targets, self._balance) / self._usual_weight
        if not whole:
            return loss
        errors = network.tokens(maps) - torch.as_tensor(batch.tokens).permute(0, 3, 1, 2)
        return loss + _MIMIC_WEIGHT * errors.square().mean()

    def _part(self, example: Example, rng: np.random.Generator) -> tuple[Pixels, Targets, Floats]:
        tokens, labels = np.asarray(example.tokens), example.labels
        extent = self._side * np.exp(rng.uniform(-_ZOOM, _ZOOM) + rng.uniform(-_STRETCH, _STRETCH, 2))
        room = np.array(tokens.shape[1::-1]) - extent
        corner = rng.random(2) * room
        if len(labels) and rng.random() < _NEAR_OBJECT_SHARE:
            near = rng.choice(centres(labels.xyxy)) - extent * rng.uniform(0.1, 0.9, 2)
            corner = np.where(room > 0, near.clip(0, room.clip(0)), corner)
        left, top, width, height = np.append(corner, extent) * PATCH
        window = Window(left, top, width, height, self._side, self._side)
        picture = Image.fromarray(np.asarray(example.pixels))
        view = recoloured(view_in(picture, replace(labels, xyxy=labels.xyxy * PATCH), window, finest=True), rng)
        region = np.concatenate([corner, corner + extent])
        if rng.random() < 0.5:
            view, region = flipped(view, self._side), mirrored(region[None])[0]
        grid = round(self._side / UNIT)
        taught = np.empty((grid, grid, len(self._scales)), np.float32)
        resample(tokens, region, 2, taught)
        targets = assign(replace(view.labels, xyxy=view.labels.xyxy / UNIT), grid, grid)
        return view.pixels, targets, taught * self._scales
