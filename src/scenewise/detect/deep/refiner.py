"""The refiner: it sees one box's pixels and tokens at a fixed size, moves each edge, and says what is inside.

Every cell of the crop votes on where each edge lies. As it learns from endlessly jittered true boxes, it does not
memorise a small set as the head does.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from scenewise.arrays import Bools, Floats, Ints
from scenewise.boxes import centres, iou, sizes
from scenewise.detect.deep.cache import Example
from scenewise.detect.deep.geometry import CROP_CELLS, CROP_CHANNELS, CROP_MARGIN, CROP_PIXELS, crops, mirrored, spans
from scenewise.detect.deep.layers import TokenInput, Trunk
from scenewise.detect.deep.plan import Plan
from scenewise.learn.export import export

_WIDTH = 48
_NEAR, _ASTRAY = 32, 8  # boxes in a batch: jittered true ones, and ones that mostly miss
_JITTER = (0.04, 0.2)
_TOKEN_NOISE = 0.4
_CLASS_WEIGHT = 0.4
# In a partly labelled image, a box under this IoU with every label, and over this logit, may be an unlabelled object.
_UNEXPLAINED, _PLAUSIBLE = 0.2, -1.5


class Refiner(nn.Module):
    """Maps crops to each edge's shift and the log of its likely error, in the box's own size, and to class logits."""

    from_edges: Tensor

    def __init__(self, scales: Floats, classes: int) -> None:
        super().__init__()
        self.pixels = nn.Conv2d(12, _WIDTH, 4, stride=2, padding=1)
        self.tokens = TokenInput(scales[:CROP_CHANNELS], _WIDTH)
        self.positions = nn.Parameter(torch.zeros(CROP_CELLS, CROP_CELLS * _WIDTH))
        self.trunk = Trunk(_WIDTH)
        self.whole = nn.Linear(9 * _WIDTH, 128)
        self.out_votes = nn.Conv2d(_WIDTH, 12, 1)
        self.out_votes.weight.data *= 0.1
        self.out_classes = nn.Linear(128, classes)
        self.out_classes.bias.data -= 2
        along = ((torch.arange(CROP_CELLS) + 0.5) / CROP_CELLS - 0.5) * CROP_MARGIN
        x, y = along.repeat(CROP_CELLS), along.repeat_interleave(CROP_CELLS)
        self.register_buffer("from_edges", torch.stack([x + 0.5, y + 0.5, x - 0.5, y - 0.5]))

    def forward(self, pixels: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        # Folding 2x2 pixels into channels first makes the convolution several times faster than on three channels.
        half = CROP_PIXELS // 2
        folded = pixels.reshape(-1, half, 2, half, 6).transpose(2, 3).reshape(-1, half, half, 12)
        centred = folded - folded.mean(dim=(1, 2), keepdim=True)
        plain = centred / (centred.square().mean(dim=(1, 2, 3), keepdim=True).sqrt() + 8)
        x = self.pixels(plain.permute(0, 3, 1, 2)).relu() + self.tokens(tokens)
        x = self.trunk(x + self.positions.view(1, CROP_CELLS, CROP_CELLS, _WIDTH).permute(0, 3, 1, 2).to(x.dtype))
        trust, nudges, doubts = self.out_votes(x).float().flatten(2).split(4, dim=1)
        votes = (trust - 8 * self.from_edges.abs()).softmax(dim=2)
        logits = self.out_classes(self.whole(functional.avg_pool2d(x, CROP_CELLS // 3).flatten(1)).relu())
        return (votes * (self.from_edges + 0.15 * nudges)).sum(dim=2), (votes * doubts).sum(dim=2) - 3, logits.float()

    def to_onnx(self) -> bytes:
        pixels = np.zeros((2, CROP_PIXELS, CROP_PIXELS, 3), dtype=np.float32)
        tokens = np.zeros((2, CROP_CELLS, CROP_CELLS, self.tokens.in_channels), dtype=np.float32)
        return export(self, {"pixels": (pixels, {0: "boxes"}), "tokens": (tokens, {0: "boxes"})})


class RefinerLessons:
    """Batches of boxes around the true ones, and their loss."""

    def __init__(self, examples: Sequence[Example], box_counts: Ints, plan: Plan, late: Bools) -> None:
        self._boxes = [
            ((example.pixels, example.tokens), example, index)
            for example in examples
            if isinstance(example.pixels, np.ndarray) and isinstance(example.tokens, np.ndarray)
            for index in np.flatnonzero(~example.labels.ignored)
        ]
        self._classes, self._plan, self._early = len(box_counts), plan, ~late[:CROP_CHANNELS]
        self.images = np.array([example.image for _, example, _ in self._boxes], dtype=int)
        self.priorities = box_counts[[example.labels.class_ids[index] for _, example, index in self._boxes]] ** -0.5

    def loss(self, refiner: Refiner, chances: Floats, rng: np.random.Generator) -> Tensor:
        """Return the loss on a batch of boxes, drawn by their `chances`."""
        picks = [self._boxes[pick] for pick in rng.choice(len(chances), _NEAR + _ASTRAY, p=chances)]
        truth = np.array([example.labels.xyxy[index] for _, example, index in picks])
        corners = np.array([example.tokens.shape[1::-1] for _, example, _ in picks])
        given = np.vstack([_near(truth[:_NEAR], rng), _astray(truth[_NEAR:], corners[_NEAR:], rng)])
        given = given.clip(0, np.tile(corners, 2))
        fit = np.zeros((len(picks), self._classes), dtype=np.float32)
        unsure = np.zeros(fit.shape, dtype=bool)
        for row, unknown, box, (_, example, _) in zip(fit, unsure, given, picks, strict=True):
            overlaps = iou(box[None], example.labels.xyxy)[0]
            np.maximum.at(row, example.labels.class_ids, overlaps)
            unknown[:] = example.unboxed & (overlaps[~example.labels.ignored].max() < _UNEXPLAINED)
        turn = rng.random((len(picks), 1)) < 0.5
        truth, given = np.where(turn, mirrored(truth), truth), np.where(turn, mirrored(given), given)

        pixels, tokens = crops([window for window, _, _ in picks], given)
        middles = np.minimum(centres(truth).astype(int), corners - 1)
        ranks = np.array([example.ranks[y, x] for (_, example, _), (x, y) in zip(picks, middles, strict=True)])
        tokens[ranks > self._plan.draw_shares(len(picks), rng)] *= self._early
        noise = rng.standard_normal((len(picks), 1, 1, tokens.shape[3]), dtype=np.float32)
        tokens += _TOKEN_NOISE * noise / refiner.tokens.scales.cpu().numpy().ravel()
        shifts, doubts, logits = refiner(torch.as_tensor(pixels), torch.as_tensor(tokens))

        wanted = torch.as_tensor(((truth - given)[:_NEAR] / spans(given[:_NEAR])).astype(np.float32))
        errors, doubts = (shifts[:_NEAR] - wanted).abs(), doubts[:_NEAR]
        laplace = (errors.detach() / doubts.exp() + doubts).mean()
        presence = torch.as_tensor(((fit - 0.35) / 0.6).clip(0, 1))
        taught = (~torch.as_tensor(unsure) | (logits < _PLAUSIBLE)).float()
        entropy = functional.binary_cross_entropy_with_logits(logits, presence, taught) * self._classes
        total: Tensor = 10 * errors.mean() + 0.2 * laplace + _CLASS_WEIGHT * entropy
        return total


def _near(xyxy: Floats, rng: np.random.Generator) -> Floats:
    """Return boxes with errors like the head's: mostly small, and sometimes large."""
    spread = np.exp(rng.uniform(np.log(_JITTER[0]), np.log(_JITTER[1]), (len(xyxy), 1)))
    errors: Floats = (rng.normal(size=xyxy.shape) * spread).clip(-0.35, 0.35)
    return xyxy + errors * spans(xyxy)


def _astray(xyxy: Floats, corners: Ints, rng: np.random.Generator) -> Floats:
    """Return boxes of about the right size, on a part of the object, beside it or far from it."""
    moved = centres(xyxy) + rng.normal(size=corners.shape) * sizes(xyxy) * rng.choice([0.25, 0.6, 2], (len(xyxy), 1))
    inside = np.abs((moved + corners) % (2 * corners) - corners)  # reflected at the window's sides
    reach = sizes(xyxy) / 2 * np.exp(rng.normal(0, 0.35, corners.shape) + rng.normal(0, 0.3, (len(xyxy), 1)))
    return np.hstack([inside - reach, inside + reach])
