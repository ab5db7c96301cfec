"""Gradient descent for small networks, in few steps: Muon (Jordan et al. 2024) for inner matrices, else AdamW.

PyTorch's own Muon takes no convolutions and always works in bfloat16, which is very slow on a CPU that lacks it.
"""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn

_ADAM_RATE = 3e-3
_MUON_RATE = 0.02
_MUON_DECAY = 0.1
_MOMENTUM = 0.9
_WARM_UP = 30
_DECAYING_SHARE = 0.7
_LARGEST_GRADIENT = 5.0


def descend(network: nn.Module, loss: Callable[[int], Tensor], steps: int, bfloat16: bool) -> Iterator[int]:
    """Minimise `loss(step)` in place, yielding how many steps are done. The rate is level, then falls to zero.

    Parameters whose names start with `out` are the last layer's, whose rows should not be made orthogonal.
    """
    named = dict(network.named_parameters())
    inner = {name: value for name, value in named.items() if value.ndim > 1 and not name.startswith("out")}
    rest = [value for name, value in named.items() if name not in inner]
    adam = torch.optim.AdamW(rest, _ADAM_RATE, betas=(0.9, 0.99), fused=True)
    momenta = [torch.zeros_like(value) for value in inner.values()]
    for step in range(steps):
        pace = min((step + 1) / _WARM_UP, 1.0, (1 - step / steps) / _DECAYING_SHARE)
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            value = loss(step)
        network.zero_grad()
        torch.autograd.backward(value)
        nn.utils.clip_grad_norm_(named.values(), _LARGEST_GRADIENT, foreach=True)
        adam.param_groups[0]["lr"] = _ADAM_RATE * pace
        adam.step()
        with torch.no_grad():
            for weight, momentum in zip(inner.values(), momenta, strict=True):
                assert weight.grad is not None
                direction = weight.grad.lerp(momentum.lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM).flatten(1)
                update = orthogonalised(direction.bfloat16() if bfloat16 else direction).reshape(weight.shape)
                weight.mul_(1 - _MUON_RATE * pace * _MUON_DECAY).sub_(update, alpha=_MUON_RATE * pace)
        yield step + 1


def orthogonalised(matrix: Tensor) -> Tensor:
    """Return the matrix with its singular values pushed close to 1, by four Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    x: Tensor = matrix / (torch.linalg.vector_norm(matrix) + 1e-7)
    for _ in range(4):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
