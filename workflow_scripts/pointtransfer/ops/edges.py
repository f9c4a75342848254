"""Values on the edges of a neighbour graph, computed from the points without being stored.

A linear map of (neighbour - centre, centre) is a term of the neighbour plus a term of the centre.
So the map runs once a point, k times less often, and an edge costs one addition.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.nn import functional

from pointtransfer.ops import kernels
from pointtransfer.ops.normalisation import Moments, moments

_BLOCK = 16  # points whose edges are summed before the total goes on in float64


@dataclass(frozen=True)
class Edges:
    """The edge from centre i to its j-th neighbour holds leaky(far[neighbours[i, j]] + near[i]).

    `far` is (points, channels), `near` is (centres, channels) and `neighbours` is (centres, k),
    with the clouds laid end to end. As `pooling.Groups`, each centre's edges are one group.
    """

    far: Tensor
    near: Tensor
    neighbours: Tensor
    slope: float = 1.0

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.neighbours.shape, self.far.shape[1]

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return self.far, self.near

    def whole(self) -> Tensor:
        return functional.leaky_relu(self._sums(), self.slope)

    def tile(self, groups: slice, centre: Tensor) -> Tensor:
        neighbours = self.neighbours[groups]
        out = centre.new_empty(*neighbours.shape, len(centre))
        slope = centre.new_tensor([self.slope])
        _gather(self.far, self.near[groups], neighbours, slope, centre, out)
        return out

    def add_gradients(self, groups: slice, grad: Tensor, totals: list[Tensor]) -> None:
        near, neighbours = self.near[groups], self.neighbours[groups]
        slope = grad.new_tensor([self.slope])
        _scatter(self.far, near, neighbours, slope, grad, totals[0], totals[1][groups])

    def moments(self) -> Moments:
        """Over all edges, ahead of the activation."""
        if not kernels.has_kernels(self.far):
            return moments(self._sums())
        return Moments(self.neighbours.numel(), *_Moments.apply(*self.inputs, self.neighbours))

    def activated(self, scale: Tensor, shift: Tensor, slope: float) -> "Edges":
        """The edges after a batch norm and a leaky ReLU."""
        return Edges(self.far * scale, shift.addcmul(self.near, scale), self.neighbours, slope)

    def maximum(self) -> Tensor:
        """Over each point's edges. The activation never falls, so it can come last."""
        if kernels.has_kernels(self.far):
            winners = torch.empty(self.near.shape, dtype=torch.int64)
            _winners(self.far, self.neighbours, torch.empty_like(self.near), winners)
            peaks = self.far.gather(0, winners)
        else:
            peaks = self.far[self.neighbours].max(1).values
        return functional.leaky_relu(peaks + self.near, self.slope)

    def _sums(self) -> Tensor:
        return self.far[self.neighbours] + self.near[:, None]


class _Moments(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, far: Tensor, near: Tensor, neighbours: Tensor) -> tuple[Tensor, Tensor]:
        centre = (far[neighbours[:, -1]] + near).mean(0)
        sums = far.new_zeros(-(-len(near) // _BLOCK), 2, far.shape[1])
        _sum_offsets(far, near - centre, neighbours, sums)
        _, mean, variance = Moments.from_sums(neighbours.numel(), centre, sums)
        ctx.save_for_backward(far, near, neighbours, mean)
        return mean, variance

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        far, near, neighbours, mean = ctx.saved_tensors
        base, gain = grads[0] / neighbours.numel(), grads[1] * (2 / neighbours.numel())
        grad_far, grad_near = torch.zeros_like(far), torch.zeros_like(near)
        _spread(far, near - mean, neighbours, base, gain, grad_far, grad_near)
        return grad_far, grad_near, None


@kernels.kernel
def _gather(
    far: np.ndarray,
    near: np.ndarray,
    neighbours: np.ndarray,
    slopes: np.ndarray,
    centre: np.ndarray,
    out: np.ndarray,
) -> None:
    slope = slopes[0]
    for i in prange(len(neighbours)):
        for j in range(neighbours.shape[1]):
            other = np.uint64(neighbours[i, j])
            for c in range(far.shape[1]):
                value = far[other, c] + near[i, c]
                out[i, j, c] = (value if value > 0 else value * slope) - centre[c]


@kernels.kernel
def _scatter(
    far: np.ndarray,
    near: np.ndarray,
    neighbours: np.ndarray,
    slopes: np.ndarray,
    grad: np.ndarray,
    grad_far: np.ndarray,
    grad_near: np.ndarray,
) -> None:
    slope = slopes[0]
    for i in prange(len(neighbours)):
        for j in range(neighbours.shape[1]):
            other = np.uint64(neighbours[i, j])
            for c in range(far.shape[1]):
                passed = grad[i, j, c]
                passed = passed if far[other, c] + near[i, c] > 0 else passed * slope
                grad[i, j, c] = passed
                grad_near[i, c] += passed
    for i in range(len(neighbours)):  # on one thread, since points share neighbours
        for j in range(neighbours.shape[1]):
            other = np.uint64(neighbours[i, j])
            for c in range(far.shape[1]):
                grad_far[other, c] += grad[i, j, c]


@kernels.kernel
def _winners(
    far: np.ndarray, neighbours: np.ndarray, peaks: np.ndarray, winners: np.ndarray
) -> None:
    for i in prange(len(neighbours)):
        for j in range(neighbours.shape[1]):
            other = neighbours[i, j]
            for c in range(far.shape[1]):
                value, peak, winner = far[np.uint64(other), c], peaks[i, c], winners[i, c]
                wins = (j == 0) | (value > peak) | (value != value)
                peaks[i, c] = value if wins else peak
                winners[i, c] = other if wins else winner


@kernels.kernel
def _sum_offsets(
    far: np.ndarray, near: np.ndarray, neighbours: np.ndarray, sums: np.ndarray
) -> None:
    for block in prange(len(sums)):
        for i in range(block * _BLOCK, min(len(near), (block + 1) * _BLOCK)):
            for j in range(neighbours.shape[1]):
                other = np.uint64(neighbours[i, j])
                for c in range(far.shape[1]):
                    offset = far[other, c] + near[i, c]
                    sums[block, 0, c] += offset
                    sums[block, 1, c] += offset * offset


@kernels.serial_kernel  # points share neighbours
def _spread(
    far: np.ndarray,
    near: np.ndarray,
    neighbours: np.ndarray,
    base: np.ndarray,
    gain: np.ndarray,
    grad_far: np.ndarray,
    grad_near: np.ndarray,
) -> None:
    for i in range(len(neighbours)):
        for j in range(neighbours.shape[1]):
            other = np.uint64(neighbours[i, j])
            for c in range(far.shape[1]):
                grad = base[c] + gain[c] * (far[other, c] + near[i, c])
                grad_far[other, c] += grad
                grad_near[i, c] += grad
