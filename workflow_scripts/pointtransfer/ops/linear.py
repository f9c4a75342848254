"""Matrix products over channels-last rows."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from pointtransfer.ops import kernels


def linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`, through the fastest library at hand."""
    if kernels.has_kernels(rows):
        return _Linear.apply(rows, weight, bias)
    return functional.linear(rows, weight, bias)


def product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """rows @ weight.T + bias on a CPU, without a gradient."""
    # PyTorch's own product calls MKL, which leaves AVX-512 unused on AMD processors.
    if rows.dtype == torch.float32 and torch.backends.mkldnn.is_available():
        return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
    return functional.linear(rows, weight, bias)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return product(rows.contiguous(), weight.contiguous(), bias)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = ctx.saved_tensors
        wants_rows, wants_weight, wants_bias = ctx.needs_input_grad
        grad = grads[0].flatten(0, -2).contiguous()
        return (
            product(grad, weight.T.contiguous()).view_as(rows) if wants_rows else None,
            grad.T @ rows.flatten(0, -2) if wants_weight else None,
            grad.sum(0) if wants_bias else None,
        )
