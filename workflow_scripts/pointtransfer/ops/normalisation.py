"""Batch norm in two halves: taking the statistics, and applying them with the activation.

A fused layer gets its statistics without forming the tensor that they describe, so the two
halves cannot be one call.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.nn import functional

from pointtransfer.ops import kernels

_BLOCK = 256  # rows summed in the input's precision before the total goes on in float64


class Moments(NamedTuple):
    """Per-channel mean and biased variance over `rows` rows. Both carry gradients."""

    rows: int
    mean: Tensor
    variance: Tensor

    @classmethod
    def from_sums(cls, rows: int, centre: Tensor, sums: Tensor) -> "Moments":
        """From (blocks, 2, channels) sums of the offsets from `centre` and of their squares."""
        offset, square = sums.sum(0, dtype=torch.float64) / rows
        variance = (square - offset**2).clamp(min=0)
        return cls(rows, (centre + offset).to(centre.dtype), variance.to(centre.dtype))


def moments(values: Tensor) -> Moments:
    """Over every axis but the last."""
    rows = values.flatten(0, -2)
    if kernels.has_kernels(rows):
        return Moments(len(rows), *_Moments.apply(rows.contiguous()))
    variance, mean = torch.var_mean(rows, 0, correction=0)
    return Moments(len(rows), mean, variance)


def activate(values: Tensor, scale: Tensor, shift: Tensor, slope: float) -> Tensor:
    """Leaky ReLU of values * scale + shift, per channel. A slope of 0 is ReLU."""
    if kernels.has_kernels(values):
        rows = values.flatten(0, -2).contiguous()
        return _Activate.apply(rows, scale, shift, slope).view_as(values)
    return functional.leaky_relu(torch.addcmul(shift, values, scale), slope)


def _block_sums(rows: Tensor) -> Tensor:
    return rows.new_zeros(-(-len(rows) // _BLOCK), 2, rows.shape[1])


class _Moments(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> tuple[Tensor, Tensor]:
        centre, sums = rows[:: max(1, len(rows) // _BLOCK)].mean(0), _block_sums(rows)
        _sum_offsets(rows, centre, sums)
        _, mean, variance = Moments.from_sums(len(rows), centre, sums)
        ctx.save_for_backward(rows, mean)
        return mean, variance

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Tensor:
        rows, mean = ctx.saved_tensors
        grad_mean, grad_variance = grads
        out = torch.empty_like(rows)
        _spread(rows, mean, grad_mean / len(rows), grad_variance * (2 / len(rows)), out)
        return out


class _Activate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, scale: Tensor, shift: Tensor, slope: float) -> Tensor:
        out = torch.empty_like(rows)
        ctx.slope = rows.new_tensor([slope])
        _activate(rows, scale, shift, ctx.slope, out)
        ctx.save_for_backward(rows, scale, shift)
        return out

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        rows, scale, shift = ctx.saved_tensors
        out, sums = torch.empty_like(rows), _block_sums(rows)
        _activate_backward(rows, scale, shift, ctx.slope, grads[0].contiguous(), out, sums)
        grad_scale, grad_shift = sums.sum(0)
        return out, grad_scale, grad_shift, None


@kernels.kernel
def _sum_offsets(rows: np.ndarray, centre: np.ndarray, sums: np.ndarray) -> None:
    for block in prange(len(sums)):
        for r in range(block * _BLOCK, min(len(rows), (block + 1) * _BLOCK)):
            for c in range(rows.shape[1]):
                offset = rows[r, c] - centre[c]
                sums[block, 0, c] += offset
                sums[block, 1, c] += offset * offset


@kernels.kernel
def _spread(
    rows: np.ndarray, mean: np.ndarray, base: np.ndarray, gain: np.ndarray, out: np.ndarray
) -> None:
    for r in prange(len(rows)):
        for c in range(rows.shape[1]):
            out[r, c] = base[c] + gain[c] * (rows[r, c] - mean[c])


@kernels.kernel
def _activate(
    rows: np.ndarray, scale: np.ndarray, shift: np.ndarray, slopes: np.ndarray, out: np.ndarray
) -> None:
    slope = slopes[0]
    for r in prange(len(rows)):
        for c in range(rows.shape[1]):
            value = rows[r, c] * scale[c] + shift[c]
            out[r, c] = value if value > 0 else value * slope


@kernels.kernel
def _activate_backward(
    rows: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
    slopes: np.ndarray,
    grad: np.ndarray,
    out: np.ndarray,
    sums: np.ndarray,
) -> None:
    slope = slopes[0]
    for block in prange(len(sums)):
        for r in range(block * _BLOCK, min(len(rows), (block + 1) * _BLOCK)):
            for c in range(rows.shape[1]):
                passed = grad[r, c]
                passed = passed if rows[r, c] * scale[c] + shift[c] > 0 else passed * slope
                out[r, c] = passed * scale[c]
                sums[block, 0, c] += passed * rows[r, c]
                sums[block, 1, c] += passed
