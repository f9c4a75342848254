"""A linear map and GELU, for rows whose count changes with every batch.

On a CPU, oneDNN generates code for each new shape. In a narrow network that takes longer than the
sums themselves.
"""

from typing import Any

import numpy as np
import torch
from numba import prange
from numba.extending import register_jitable
from torch import Tensor
from torch.nn import functional

from pointtransfer.ops import kernels, precision
from pointtransfer.ops.gathered import add_mapped
from pointtransfer.ops.linear import cross, mixed_linear

# Abramowitz and Stegun, 26.2.17: the normal distribution's tail, to 7.5e-8.
_TAIL = tuple(map(np.float32, (1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.31938153)))


def linear(rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """(rows, inputs) @ weight.T + bias."""
    if kernels.has_kernels(rows) and precision.of_products(weight) == weight.dtype:
        return _Linear.apply(rows.contiguous(), weight, bias)
    return mixed_linear(rows, weight, bias)


def gelu(values: Tensor) -> Tensor:
    """The exact form, and not the one with tanh."""
    if kernels.has_kernels(values) and values.dtype == torch.float32:
        return _Gelu.apply(values.contiguous())
    return functional.gelu(values)


def _add_product(rows: Tensor, weight: Tensor, transposes: bool, out: Tensor) -> Tensor:
    every = np.arange(len(rows))
    add_mapped(rows, weight[None], transposes, every, every, np.array([0, len(rows)]), out)
    return out


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return _add_product(rows, weight, True, rows.new_empty(len(rows), len(bias)).copy_(bias))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, ...]:
        (rows, weight), grad = ctx.saved_tensors, grads[0].contiguous()
        of_rows = _add_product(grad, weight, False, torch.zeros_like(rows))
        return of_rows, cross(grad, rows), grad.sum(0)


class _Gelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        out, slopes = torch.empty_like(values), torch.empty_like(values)
        _gelu(values.view(-1), out.view(-1), slopes.view(-1))
        ctx.save_for_backward(slopes)
        return out

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Tensor:
        return grads[0] * ctx.saved_tensors[0]


@register_jitable(fastmath={"contract"})
def exp(x: np.float32) -> np.float32:
    """To float32's precision, for x up to about 0. The C library's would not vectorise."""
    x = np.float32(-60) if x < np.float32(-60) else x
    power = np.int32(x * np.float32(1.442695) - np.float32(0.5))
    rest = x - np.float32(power) * np.float32(0.6931472)
    series = np.float32(1 / 720) * rest + np.float32(1 / 120)
    series = (series * rest + np.float32(1 / 24)) * rest + np.float32(1 / 6)
    series = ((series * rest + np.float32(1 / 2)) * rest + np.float32(1)) * rest + np.float32(1)
    return series * np.int32((power + 127) << 23).view(np.float32)


@kernels.kernel
def _gelu(values: np.ndarray, out: np.ndarray, slopes: np.ndarray) -> None:
    a, b, c, d, e = _TAIL
    for i in prange(len(values)):
        x, one = values[i], np.float32(1)
        density = np.float32(0.39894228) * exp(np.float32(-0.5) * x * x)
        t = one / (one + np.float32(0.2316419) * abs(x))
        tail = density * t * ((((a * t + b) * t + c) * t + d) * t + e)
        below = tail if x < 0 else one - tail
        out[i], slopes[i] = x * below, below + x * density
