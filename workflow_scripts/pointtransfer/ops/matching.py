"""The cross-entropy of matching each row to its partner among many, without storing the logits."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from pointtransfer.ops import kernels
from pointtransfer.ops.linear import add_cross, product

_ROWS = 256
_FAR_BELOW = -1e4  # any logit, and still finite


def matching_loss(first: Tensor, second: Tensor, is_real: Tensor) -> Tensor:
    """Row i of `first` must pick row i of `second` by their product. Other than real rows are
    neither asked nor offered."""
    weights = is_real.to(first) / is_real.sum().clamp(min=1)
    offsets = (~is_real).to(first) * _FAR_BELOW
    if kernels.has_kernels(first):
        return _Matching.apply(first.contiguous(), second.contiguous(), weights, offsets)
    return -functional.linear(first, second, offsets).log_softmax(1).diagonal() @ weights


class _Matching(torch.autograd.Function):
    """The gradients are taken in the forward pass, while each tile of logits is in cache."""

    @staticmethod
    def forward(
        ctx: Any, first: Tensor, second: Tensor, weights: Tensor, offsets: Tensor
    ) -> Tensor:
        loss, transposed = first.new_zeros(()), second.T.contiguous()
        grad_first, grad_second = torch.empty_like(first), torch.zeros_like(second)
        for start in range(0, len(first), _ROWS):
            part = slice(start, start + _ROWS)
            chances = product(first[part], second, offsets).softmax(1)
            right = chances.diagonal(start)
            loss -= right.clamp(min=torch.finfo(right.dtype).tiny).log() @ weights[part]
            right -= 1
            grad_first[part] = product(chances, transposed) * weights[part, None]
            add_cross(grad_second, chances, first[part] * weights[part, None])
        ctx.save_for_backward(grad_first, grad_second)
        return loss

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        return *(saved * grads[0] for saved in ctx.saved_tensors), None, None
