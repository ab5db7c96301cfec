"""MobileNetV3-Large (Howard et al. 2019) from its published weights, made cheap to fine-tune on a CPU.

Batch normalisation is folded in, and only the pointwise convolutions learn. PyTorch takes ten times as long over a
depthwise convolution's gradients as over the convolution, so the one gradient that is needed is a convolution here.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from scenewise.arrays import Floats

_HALVING = (1, 2, 3, 5)  # the stages whose first block has a stride
_FIRST_HARD_SWISH = 3
_PLIANCY = 0.3  # more undoes what the trunk knew, with no batch normalisation to steady it
_LAST = torch.channels_last


class Layer(nn.Module):
    """A published convolution. One that `learns` adds a `change`, in units of each of its filters' own length."""

    kernel: Tensor
    bias: Tensor
    lengths: Tensor

    def __init__(self, kernel: Floats, bias: Floats, stride: int = 1, learns: bool = False) -> None:
        super().__init__()
        self.register_buffer("kernel", torch.tensor(kernel))
        self.register_buffer("bias", torch.tensor(bias))
        self.register_buffer("lengths", self.kernel.flatten(1).norm(dim=1) * _PLIANCY)
        self.stride, self.learns, self.is_depthwise = stride, learns, kernel.shape[1] == 1
        if learns:
            self.change = nn.Parameter(torch.zeros(kernel.shape[:2]))
            self.shift = nn.Parameter(torch.zeros(len(kernel)))

    def forward(self, x: Tensor) -> Tensor:
        if self.learns:
            kernel = self.kernel + (self.lengths[:, None] * self.change)[:, :, None, None]
            return functional.conv2d(x, kernel, self.bias + self.lengths * self.shift)
        if self.is_depthwise and self.training:
            y: Tensor = _Depthwise.apply(x, self.kernel, self.bias, self.stride)  # type: ignore[no-untyped-call]
            return y
        groups = len(self.kernel) if self.is_depthwise else 1
        return functional.conv2d(x, self.kernel, self.bias, self.stride, self.kernel.shape[2] // 2, groups=groups)


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, kernel: Tensor, bias: Tensor, stride: int) -> Tensor:
        context.kernel, context.stride, context.shape = kernel, stride, x.shape
        return functional.conv2d(x, kernel, bias, stride, kernel.shape[2] // 2, groups=len(kernel))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        (spread,), kernel, stride = gradients, context.kernel, context.stride
        if stride > 1:
            spread = torch.empty(context.shape, dtype=spread.dtype, device=spread.device, memory_format=_LAST).zero_()
            spread[:, :, ::stride, ::stride] = gradients[0]
        turned = kernel.flip(2, 3).to(spread.dtype)
        return functional.conv2d(spread, turned, None, 1, kernel.shape[2] // 2, groups=len(kernel)), None, None, None


class Block(nn.Module):
    """An inverted residual block, with squeeze and excitation where the weights have it."""

    def __init__(self, weights: Mapping[str, Floats], stage: int, index: int, learns: bool) -> None:
        super().__init__()
        name, stride = f"blocks.{stage}.{index}", 2 if index == 0 and stage in _HALVING else 1
        layers = ("conv_pw", "conv_dw", "conv_pwl") if stage else ("conv_dw", "conv_pw")
        self.layers = nn.ModuleList(
            Layer(*_folded(weights, f"{name}.{layer}", f"{name}.bn{number}"), stride)
            if layer == "conv_dw"
            else Layer(*_folded(weights, f"{name}.{layer}", f"{name}.bn{number}"), learns=learns)
            for number, layer in enumerate(layers, 1)
        )
        self.gate = nn.ModuleList(
            Layer(weights[f"{name}.se.{layer}.weight"], weights[f"{name}.se.{layer}.bias"])
            for layer in ("conv_reduce", "conv_expand")
            if f"{name}.se.{layer}.weight" in weights
        )
        self.activation = nn.Hardswish() if stage >= _FIRST_HARD_SWISH else nn.ReLU()
        self.is_residual = index > 0 or stage == 0

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = x
        for layer in self.layers[:-1]:
            y = self.activation(layer(y))
        if self.gate:  # its gradient is small, and costs more than the rest of the block's
            y = y * functional.hardsigmoid(self.gate[1](self.gate[0](y.detach().mean((2, 3), keepdim=True)).relu()))
        narrow: Tensor = self.layers[-1](y)
        return x + narrow if self.is_residual else narrow


def stem(weights: Mapping[str, Floats]) -> nn.Sequential:
    return nn.Sequential(Layer(*_folded(weights, "conv_stem", "bn1"), 2), nn.Hardswish())


def stage(weights: Mapping[str, Floats], number: int, learns: bool = False) -> nn.Sequential:
    """Return one of the six stages, whose outputs have strides 2, 4, 8, 16, 16 and 32."""
    count = sum(name.startswith(f"blocks.{number}.") and name.endswith("conv_dw.weight") for name in weights)
    return nn.Sequential(*(Block(weights, number, index, learns) for index in range(count)))


def width_of(weights: Mapping[str, Floats], number: int) -> int:
    """Return how many channels a stage after the first gives."""
    return len(weights[f"blocks.{number}.0.conv_pwl.weight"])


def _folded(weights: Mapping[str, Floats], name: str, norm: str) -> tuple[Floats, Floats]:
    gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
    bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain
    return weights[f"{name}.weight"] * gain[:, None, None, None], bias
