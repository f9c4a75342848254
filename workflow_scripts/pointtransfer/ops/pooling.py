"""Linear map, then maximum over each group of rows, without storing the mapped rows.

A batch norm between the two needs the mapped rows' statistics. They follow from the mean and
covariance of the input, and the maximum sends its gradient through one row a channel. So the
wide tensor exists only a tile at a time.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from numba import prange
from torch import Tensor

from pointtransfer.ops import kernels
from pointtransfer.ops.linear import linear, product
from pointtransfer.ops.normalisation import Moments, moments


class Groups(Protocol):
    """A (groups, rows, channels) tensor that is computed from `inputs` a tile at a time."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def inputs(self) -> tuple[Tensor, ...]: ...

    def whole(self) -> Tensor:
        """All of it, in differentiable PyTorch."""

    def tile(self, groups: slice, centre: Tensor) -> Tensor:
        """Some groups, less `centre`."""

    def add_gradients(self, groups: slice, grad: Tensor, totals: list[Tensor]) -> None:
        """Add a tile's gradient to those of the inputs. May overwrite `grad`."""


@dataclass(frozen=True)
class Stored:
    """Groups that are already in memory, such as the clouds of a batch."""

    values: Tensor

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return (self.values,)

    def whole(self) -> Tensor:
        return self.values

    def tile(self, groups: slice, centre: Tensor) -> Tensor:
        return (self.values[groups] - centre).contiguous()

    def add_gradients(self, groups: slice, grad: Tensor, totals: list[Tensor]) -> None:
        totals[0][groups] = grad


def pool_linear(groups: Groups, weight: Tensor, statistics: bool) -> tuple[Tensor, Moments | None]:
    """Each group's maximum of rows @ weight.T and, if asked for, the moments over all rows."""
    if not kernels.has_kernels(weight):
        mapped = linear(groups.whole(), weight)
        return mapped.max(1).values, moments(mapped) if statistics else None
    # Any centre gives the same function; one near the mean keeps the covariance's digits.
    with torch.no_grad():
        sample = next(_tiles(groups, weight))
        centre = groups.tile(sample, weight.new_zeros(weight.shape[1])).mean((0, 1))
    peaks, offset, second = _Pool.apply(groups, centre, statistics, weight, *groups.inputs)
    peaks = peaks + weight @ centre
    if not statistics:
        return peaks, None
    covariance = second - offset.outer(offset)
    variance = (linear(weight, covariance) * weight).sum(1).clamp(min=0)
    return peaks, Moments(groups.shape[0] * groups.shape[1], weight @ (centre + offset), variance)


def _tiles(groups: Groups, weight: Tensor) -> Iterator[slice]:
    return kernels.tiles(groups.shape[0], groups.shape[1] * sum(weight.shape))


class _Pool(torch.autograd.Function):
    """Of the centred rows: the mapped maxima, the mean and the mean outer product."""

    @staticmethod
    def forward(
        ctx: Any, groups: Groups, centre: Tensor, statistics: bool, weight: Tensor, *inputs: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        count, size, width = groups.shape
        peaks = weight.new_empty(count, len(weight))
        winners = torch.empty(count, len(weight), dtype=torch.int32)
        first = torch.zeros(width, dtype=torch.float64)
        second = torch.zeros(width, width, dtype=torch.float64)
        for part in _tiles(groups, weight):
            tile = groups.tile(part, centre)
            _maximum(product(tile, weight), peaks[part], winners[part])
            if statistics:
                rows = tile.flatten(0, 1)
                first += rows.sum(0)
                second += rows.T @ rows
        ctx.groups = groups
        ctx.save_for_backward(centre, weight, winners)
        return peaks, (first / (count * size)).to(weight), (second / (count * size)).to(weight)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        groups: Groups = ctx.groups
        centre, weight, winners = ctx.saved_tensors
        grad_peaks, grad_first, grad_second = grads
        rows = groups.shape[0] * groups.shape[1]
        base, gain = grad_first / rows, (grad_second + grad_second.T) / rows
        grad_peaks = grad_peaks.contiguous()
        grad_weight = torch.zeros_like(weight)
        totals = [value.new_zeros(value.shape) for value in groups.inputs]
        for part in _tiles(groups, weight):
            tile = groups.tile(part, centre)
            grad = product(tile, gain, base)
            _through_winners(tile, weight, winners[part], grad_peaks[part], grad, grad_weight)
            groups.add_gradients(part, grad, totals)
        return None, None, None, grad_weight, *totals


@kernels.kernel
def _maximum(values: np.ndarray, peaks: np.ndarray, winners: np.ndarray) -> None:
    count, size, width = values.shape
    for g in prange(count):
        for c in range(width):
            peaks[g, c], winners[g, c] = values[g, 0, c], 0
        for r in range(1, size):
            for c in range(width):
                value, peak, winner = values[g, r, c], peaks[g, c], winners[g, c]
                wins = (value > peak) | (value != value)  # a NaN must not be hidden
                peaks[g, c] = value if wins else peak
                winners[g, c] = np.int32(r) if wins else winner


@kernels.kernel
def _through_winners(
    tile: np.ndarray,
    weight: np.ndarray,
    winners: np.ndarray,
    grad_peaks: np.ndarray,
    grad_tile: np.ndarray,
    grad_weight: np.ndarray,
) -> None:
    outputs, width = weight.shape
    for g in prange(len(tile)):
        for o in range(outputs):
            r, grad = np.uint32(winners[g, o]), grad_peaks[g, o]
            for c in range(width):
                grad_tile[g, r, c] += grad * weight[o, c]
    for o in prange(outputs):
        for g in range(len(tile)):
            r, grad = np.uint32(winners[g, o]), grad_peaks[g, o]
            for c in range(width):
                grad_weight[o, c] += grad * tile[g, r, c]
