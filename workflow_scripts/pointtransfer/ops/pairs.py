"""A linear map along pairs of rows, with one matrix for each group of pairs."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from numba import prange
from torch import Tensor

from pointtransfer.ops import kernels, precision
from pointtransfer.ops.kernels import narrow, widen
from pointtransfer.ops.linear import cross, product

# Up to this many weights a matrix, calling PyTorch for each group costs more than the products.
_NARROW = 2048
_TILE = 128  # pairs a product: they stay in cache, and BLAS starts no threads for so few


class Pairs(NamedTuple):
    """Group k is source[bounds[k]:bounds[k + 1]], and the same of target. No row recurs in it."""

    source: Tensor
    target: Tensor
    bounds: np.ndarray

    @classmethod
    def from_groups(cls, groups: Sequence[tuple[Tensor, Tensor]]) -> "Pairs":
        sources, targets = zip(*groups, strict=True)
        bounds = np.array([0, *accumulate(source.shape[0] for source in sources)])
        return cls(torch.cat(sources).int(), torch.cat(targets).int(), bounds)

    def flipped(self) -> "Pairs":
        return Pairs(self.target, self.source, self.bounds)

    def runs(self, longest: int) -> Iterator[tuple[int, Tensor, Tensor]]:
        """Pieces of the groups, each with its group's number."""
        for k, (first, end) in enumerate(pairwise(self.bounds.tolist())):
            for start in range(first, end, longest):
                run = slice(start, min(end, start + longest))
                yield k, self.source[run], self.target[run]


def map_pairs(rows: Tensor, weight: Tensor, pairs: Pairs, outputs: int) -> Tensor:
    """out[target] += rows[source] @ weight[group], on `outputs` rows. Keeps nothing per pair."""
    return _MapPairs.apply(rows.contiguous(), weight.contiguous(), pairs, outputs)


def _is_narrow(weight: Tensor) -> bool:
    return kernels.has_kernels(weight) and weight.shape[1] * weight.shape[2] <= _NARROW


class _MapPairs(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, pairs: Pairs, outputs: int) -> Tensor:
        ctx.save_for_backward(rows, weight)
        ctx.pairs = pairs
        out = rows.new_zeros(outputs, weight.shape[2])
        if _is_narrow(weight):
            _forward(rows, weight, *pairs, out)
            return out
        ctx.dtype = precision.of_products(weight.mT)
        matrices = weight.to(ctx.dtype).mT.unbind()
        for k, source, target in pairs.runs(_longest_run(rows)):
            _add(product(_take(rows, source, ctx.dtype), matrices[k]), target, out)
        return out

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = ctx.saved_tensors
        grad = grads[0].contiguous()
        grad_rows, grad_weight = torch.zeros_like(rows), torch.zeros_like(weight)
        if _is_narrow(weight):
            _backward(rows, weight.mT.contiguous(), *ctx.pairs, grad, grad_rows, grad_weight)
            return grad_rows, grad_weight, None, None
        matrices, totals = weight.to(ctx.dtype).unbind(), grad_weight.unbind()
        for k, source, target in ctx.pairs.runs(_longest_run(rows)):
            arrived = _take(grad, target, ctx.dtype)
            _add(product(arrived, matrices[k]), source, grad_rows)
            totals[k].add_(cross(_take(rows, source, ctx.dtype), arrived))
        return grad_rows, grad_weight, None, None


def _longest_run(rows: Tensor) -> int:
    return kernels.TILE_ROWS if kernels.has_kernels(rows) else len(rows)


def _take(rows: Tensor, index: Tensor, dtype: torch.dtype) -> Tensor:
    """On a CPU, padded with zeros to one of a few lengths: oneDNN compiles code for each."""
    if not kernels.has_kernels(rows):
        return rows.index_select(0, index).to(dtype)
    count = index.shape[0]
    step = 1 << max(0, count.bit_length() - 3)
    taken = torch.empty(count + -count % step, rows.shape[1], dtype=dtype)
    _take_rows(rows, index, taken)
    return taken


def _add(values: Tensor, index: Tensor, out: Tensor) -> None:
    if kernels.has_kernels(out):
        _add_rows(values, index, out)
    else:
        out.index_add_(0, index, values.to(out.dtype))


@kernels.kernel
def _take_rows(rows: np.ndarray, index: np.ndarray, out: np.ndarray) -> None:
    for p in prange(len(index)):
        row = np.uint32(index[p])
        for c in range(rows.shape[1]):
            out[p, c] = narrow(rows[row, c], out)
    for p in range(len(index), len(out)):
        for c in range(rows.shape[1]):
            out[p, c] = 0


@kernels.kernel
def _add_rows(values: np.ndarray, index: np.ndarray, out: np.ndarray) -> None:
    for p in prange(len(index)):
        row = np.uint32(index[p])
        for c in range(out.shape[1]):
            out[row, c] += widen(values[p, c])


@kernels.serial_kernel
def _forward(
    rows: np.ndarray,
    weight: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    bounds: np.ndarray,
    out: np.ndarray,
) -> None:
    taken = np.empty((_TILE, rows.shape[1]), rows.dtype)
    mapped = np.empty((_TILE, out.shape[1]), rows.dtype)
    for k in range(len(weight)):
        for start in range(bounds[k], bounds[k + 1], _TILE):
            count = min(_TILE, bounds[k + 1] - start)
            for p in range(count):
                row = np.uint32(source[start + p])  # unsigned, or numba checks for wrap-around
                for c in range(rows.shape[1]):
                    taken[p, c] = rows[row, c]
            np.dot(taken[:count], weight[k], mapped[:count])
            for p in range(count):
                row = np.uint32(target[start + p])
                for c in range(out.shape[1]):
                    out[row, c] += mapped[p, c]


@kernels.serial_kernel
def _backward(
    rows: np.ndarray,
    transposed: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    bounds: np.ndarray,
    grad: np.ndarray,
    grad_rows: np.ndarray,
    grad_weight: np.ndarray,
) -> None:
    taken = np.empty((_TILE, rows.shape[1]), rows.dtype)
    arrived = np.empty((_TILE, grad.shape[1]), rows.dtype)
    mapped, share = np.empty_like(taken), np.empty_like(grad_weight[0])
    for k in range(len(transposed)):
        for start in range(bounds[k], bounds[k + 1], _TILE):
            count = min(_TILE, bounds[k + 1] - start)
            for p in range(count):
                row = np.uint32(target[start + p])
                for c in range(grad.shape[1]):
                    arrived[p, c] = grad[row, c]
            np.dot(arrived[:count], transposed[k], mapped[:count])
            for p in range(count):
                row = np.uint32(source[start + p])
                for c in range(rows.shape[1]):
                    taken[p, c] = rows[row, c]
                    grad_rows[row, c] += mapped[p, c]
            np.dot(taken[:count].T, arrived[:count], share)
            for i in range(share.shape[0]):
                for c in range(share.shape[1]):
                    grad_weight[k, i, c] += share[i, c]
