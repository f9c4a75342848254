"""Batch norm in two halves: taking the statistics, and applying them with the activation.

A fused layer gets its statistics without forming the tensor that they describe, so the two
halves cannot be one call.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.nn import functional

from pointtransfer.ops import kernels, memory
from pointtransfer.ops.groups import ALL, Groups, some
from pointtransfer.ops.kernels import BLOCK, narrow, widen


class Moments(NamedTuple):
    """Per-channel mean and biased variance over `rows` rows. Both carry gradients."""

    rows: int
    mean: Tensor
    variance: Tensor

    @classmethod
    def from_sums(cls, rows: int, centre: Tensor, sums: Tensor) -> "Moments":
        """From (blocks, 2, channels) sums of the offsets from `centre` and of their squares."""
        mean, variance = torch.empty_like(centre), torch.empty_like(centre)
        _finish_sums(rows, centre, sums, mean, variance)
        return cls(rows, mean, variance)

    @classmethod
    def plain(cls, values: Tensor) -> "Moments":
        rows = values.flatten(0, -2).to(torch.promote_types(values.dtype, torch.float32))
        variance, mean = torch.var_mean(rows, 0, correction=0)
        return cls(len(rows), mean, variance)

    @classmethod
    def joined(cls, parts: Sequence["Moments"]) -> "Moments":
        if len(parts) == 1:
            return parts[0]
        rows = sum(part.rows for part in parts)
        mean = torch.stack([p.rows / rows * p.mean for p in parts]).sum(0)
        spreads = [p.rows / rows * (p.variance + (p.mean - mean) ** 2) for p in parts]
        return cls(rows, mean, torch.stack(spreads).sum(0))


def gradient_terms(rows: int, grad_mean: Tensor, grad_variance: Tensor) -> tuple[Tensor, Tensor]:
    """Through the moments of `rows` rows, each row gets the gradient base + gain * (row - mean)."""
    return grad_mean / rows, grad_variance * (2 / rows)


def moments(values: Tensor) -> Moments:
    """Over every axis but the last."""
    if not kernels.has_kernels(values):
        return Moments.plain(values)
    rows = values.flatten(0, -2).contiguous()
    return Moments(len(rows), *_Moments.apply(rows))


@dataclass(frozen=True)
class Normalised(Groups):
    """Leaky ReLU of mapped * scale + shift + skip. A slope of 0 is ReLU."""

    tensors = ("mapped", "scale", "shift")
    mapped: Tensor
    scale: Tensor
    shift: Tensor
    slope: float
    skip: Groups | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.mapped.shape

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return self.mapped, self.scale, self.shift, *(self.skip.inputs if self.skip else ())

    def holding(self, inputs: Sequence[Any]) -> Self:
        mapped, scale, shift, *rest = inputs
        skip = self.skip.holding(rest) if self.skip else None
        return replace(self, mapped=mapped, scale=scale, shift=shift, skip=skip)

    def plain(self, groups: slice = ALL, dtype: torch.dtype | None = None) -> Tensor:
        mapped = some(self.mapped, groups)
        if gpu := kernels.triton(mapped):
            skip = self.skip.plain(groups, mapped.dtype) if self.skip else None
            terms = mapped, self.scale, self.shift, skip, self.slope
            return gpu.normalisation.activated(*terms, dtype or self.scale.dtype)
        values = torch.addcmul(self.shift, mapped, self.scale)
        values = values + self.skip.plain(groups) if self.skip else values
        return functional.leaky_relu_(values, self.slope).to(dtype)

    def tile(self, groups: slice, dtype: torch.dtype, centre: Tensor | None = None) -> Tensor:
        out = memory.empty(self.mapped[groups].shape, dtype)
        _activate(*self._terms(groups), centre, out.flatten(0, 1))
        return out

    def new_gradients(self) -> list[Tensor]:
        own = [torch.zeros_like(self.scale), torch.zeros_like(self.shift)]
        skipped = self.skip.new_gradients() if self.skip else []
        return [memory.empty(self.shape, self.mapped.dtype), *own, *skipped]

    def add_gradients(self, groups: slice, grad: Tensor, totals: list[Tensor]) -> None:
        rows, out = grad.flatten(0, 1), totals[0][groups].flatten(0, 1)
        passed = torch.empty_like(rows) if self.skip else None
        _activate_backward(*self._terms(groups), rows, passed, out, totals[1], totals[2])
        if self.skip and passed is not None:
            self.skip.add_gradients(groups, passed.view_as(grad), totals[3:])

    def _terms(self, groups: slice) -> tuple[Any, ...]:
        skip = self.skip.tile(groups, self.mapped.dtype).flatten(0, 1) if self.skip else None
        return self.mapped[groups].flatten(0, 1), self.scale, self.shift, self.slope, skip


def block_sums(rows: int, like: Tensor) -> Tensor:
    return like.new_zeros(-(-rows // BLOCK), 2, len(like))


class _Moments(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> tuple[Tensor, Tensor]:
        centre = rows[:: max(1, len(rows) // BLOCK)].mean(0)
        sums = block_sums(len(rows), centre)
        _sum_offsets(rows, centre, sums)
        _, mean, variance = Moments.from_sums(len(rows), centre, sums)
        ctx.save_for_backward(rows, mean)
        return mean, variance

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Tensor:
        rows, mean = ctx.saved_tensors
        out = torch.empty_like(rows)
        through_moments(rows, mean, *(g.contiguous() for g in grads), len(rows), None, out)
        return out


@kernels.serial_kernel
def _finish_sums(
    rows: int, centre: np.ndarray, sums: np.ndarray, mean: np.ndarray, variance: np.ndarray
) -> None:
    totals = np.zeros(sums.shape[1:])
    for block in range(len(sums)):
        for c in range(len(centre)):
            totals[0, c] += sums[block, 0, c]
            totals[1, c] += sums[block, 1, c]
    for c in range(len(centre)):
        offset = totals[0, c] / rows
        spread = totals[1, c] / rows - offset * offset
        mean[c], variance[c] = centre[c] + offset, 0 if spread < 0 else spread


@kernels.kernel
def _sum_offsets(rows: np.ndarray, centre: np.ndarray, sums: np.ndarray) -> None:
    for block in prange(len(sums)):
        for r in range(block * BLOCK, min(len(rows), (block + 1) * BLOCK)):
            for c in range(rows.shape[1]):
                offset = rows[r, c] - centre[c]
                sums[block, 0, c] += offset
                sums[block, 1, c] += offset * offset


@kernels.kernel
def through_moments(
    rows: np.ndarray,
    mean: np.ndarray,
    grad_mean: np.ndarray,
    grad_variance: np.ndarray,
    count: int,
    direct: np.ndarray | None,
    out: np.ndarray,
) -> None:
    """The gradient that some of `count` rows get through their moments, plus their `direct` one."""
    share = mean.dtype.type(1 / count)
    for r in prange(len(rows)):
        for c in range(rows.shape[1]):
            offset = widen(rows[r, c]) - mean[c]
            grad = share * (grad_mean[c] + grad_variance[c] * (offset + offset))
            if direct is not None:
                grad += widen(direct[r, c])
            out[r, c] = narrow(grad, out)


@kernels.kernel
def _activate(
    rows: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
    slope: float,
    skip: np.ndarray | None,
    centre: np.ndarray | None,
    out: np.ndarray,
) -> None:
    leak = scale.dtype.type(slope)
    for r in prange(len(rows)):
        for c in range(rows.shape[1]):
            value = widen(rows[r, c]) * scale[c] + shift[c]
            if skip is not None:
                value += widen(skip[r, c])
            value = value if value > 0 else value * leak
            if centre is not None:
                value -= centre[c]
            out[r, c] = narrow(value, out)


@kernels.kernel
def _activate_backward(
    rows: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
    slope: float,
    skip: np.ndarray | None,
    grad: np.ndarray,
    grad_skip: np.ndarray | None,
    grad_rows: np.ndarray,
    grad_scale: np.ndarray,
    grad_shift: np.ndarray,
) -> None:
    leak = scale.dtype.type(slope)
    sums = np.empty(((len(rows) + BLOCK - 1) // BLOCK, 2, len(scale)), scale.dtype)
    for block in prange(len(sums)):
        for c in range(len(scale)):
            sums[block, 0, c] = sums[block, 1, c] = 0
        for r in range(block * BLOCK, min(len(rows), (block + 1) * BLOCK)):
            for c in range(len(scale)):
                mapped, passed = widen(rows[r, c]), widen(grad[r, c])
                value = mapped * scale[c] + shift[c]
                if skip is not None:
                    value += widen(skip[r, c])
                passed = passed if value > 0 else passed * leak
                if grad_skip is not None:
                    grad_skip[r, c] = narrow(passed, grad_skip)
                grad_rows[r, c] = narrow(passed * scale[c], grad_rows)
                sums[block, 0, c] += passed * mapped
                sums[block, 1, c] += passed
    for block in range(len(sums)):
        for c in range(len(scale)):
            grad_scale[c] += sums[block, 0, c]
            grad_shift[c] += sums[block, 1, c]
