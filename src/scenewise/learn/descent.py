"""Gradient descent for small networks, in few steps: Muon (Jordan et al. 2024) for inner matrices, else AdamW.

PyTorch's own Muon takes no convolutions and always works in bfloat16, which is very slow on a CPU that lacks it.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import cast

import torch
from torch import Tensor, nn

from scenewise.device import chosen_device
from scenewise.errors import InputError
from scenewise.features.runtime import has_bfloat16

_ADAM_RATE = 3e-3
_MUON_RATE = 0.02
_MUON_DECAY = 0.1
_MOMENTUM = 0.9
_WARM_UP = 20
_DECAYING_SHARE = 0.7


def cycle(steps: int, peak: float = 1.0) -> list[float]:
    """Return each step's pace, as a share of the full learning rate: a short rise, a level stretch, a fall to zero."""
    return [peak * min((step + 1) / _WARM_UP, 1.0, (1 - step / steps) / _DECAYING_SHARE) for step in range(steps)]


def training_device() -> torch.device:
    """Return the chosen device, or raise if PyTorch cannot use it."""
    if chosen_device() == "cuda" and not torch.cuda.is_available():
        raise InputError("training on the device cuda needs an NVIDIA GPU, and a build of PyTorch for CUDA")
    return torch.device(chosen_device())


def trains_in_bfloat16() -> bool:
    """Some CPUs run networks in bfloat16 on AVX2, where PyTorch has no kernels to train them in it."""
    return chosen_device() == "cpu" and has_bfloat16() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def descend(network: nn.Module, loss: Callable[[int], Tensor], paces: Sequence[float], bfloat16: bool) -> Iterator[int]:
    """Minimise `loss(step)` in place, a step for each of `paces`, yielding how many are done.

    Parameters of modules whose names start with `out` are the last layer's, whose rows should not be made orthogonal.
    The network moves to the chosen device, on which `loss` then makes its tensors.
    """
    device = training_device()
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    named = dict(network.named_parameters())
    inner = {name: value for name, value in named.items() if value.ndim > 1 and not _is_last(name)}
    rest = [value for name, value in named.items() if name not in inner]
    adam = torch.optim.AdamW(rest, _ADAM_RATE, betas=(0.9, 0.99), fused=True)
    # Matrices of one shape are orthogonalised together, since at this size a call costs more than its arithmetic.
    stacks = [
        [value for value in inner.values() if value.shape == shape] for shape in {v.shape for v in inner.values()}
    ]
    momenta = [torch.zeros(len(stack), *_matrix(stack[0]).shape, device=device) for stack in stacks]
    for step, pace in enumerate(paces):
        with device if device.type == "cuda" else torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            value = loss(step)
        network.zero_grad()
        torch.autograd.backward(value)
        adam.param_groups[0]["lr"] = _ADAM_RATE * pace
        adam.step()
        with torch.no_grad():
            for stack, momentum in zip(stacks, momenta, strict=True):
                gradients = torch.stack([_matrix(cast(Tensor, weight.grad)) for weight in stack])
                directions = gradients.lerp_(momentum.lerp_(gradients, 1 - _MOMENTUM), _MOMENTUM)
                updates = orthogonalised(directions.bfloat16() if bfloat16 else directions)
                for weight, update in zip(stack, updates, strict=True):
                    _matrix(weight).mul_(1 - _MUON_RATE * pace * _MUON_DECAY).sub_(update, alpha=_MUON_RATE * pace)
        yield step + 1


def orthogonalised(matrices: Tensor) -> Tensor:
    """Return a stack of matrices with their singular values pushed close to 1, by four Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    x: Tensor = matrices / (torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(4):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def _is_last(name: str) -> bool:
    return any(part.startswith("out") for part in name.split("."))


def _matrix(weight: Tensor) -> Tensor:
    """Return a view with a row for each output, of a matrix or of a convolution that is stored channels last."""
    return weight.movedim(1, -1).view(len(weight), -1)
