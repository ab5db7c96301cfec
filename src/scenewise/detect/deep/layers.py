"""The layers that the head and the refiner have in common."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from scenewise.arrays import Floats


def precision() -> torch.dtype:
    """Return the type that the calling thread's convolutions compute in."""
    return torch.bfloat16 if torch.is_autocast_enabled("cpu") else torch.float32


class TokenInput(nn.Conv2d):
    """A 1x1 convolution of reduced tokens, channels last. Their scales go on its weights, which are far fewer."""

    scales: Tensor

    def __init__(self, scales: Floats, width: int) -> None:
        super().__init__(len(scales), width, 1)
        self.register_buffer("scales", torch.from_numpy(scales)[:, None, None])

    def forward(self, tokens: Tensor) -> Tensor:
        return functional.conv2d(tokens.to(precision()).permute(0, 3, 1, 2), self.weight * self.scales, self.bias)


class Trunk(nn.Module):
    """Residual 3x3 convolutions, dilated so that each cell sees the sum of the `gaps` each way."""

    def __init__(self, width: int, gaps: Sequence[int] = (1, 2, 4, 1)) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv2d(width, width, 3, padding=gap, dilation=gap) for gap in gaps)

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = x + layer(x.relu())
        return x
