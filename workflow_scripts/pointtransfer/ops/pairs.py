"""A linear map along pairs of rows, with one matrix for each group of pairs."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pointtransfer.ops import kernels, precision
from pointtransfer.ops.gathered import add_mapped, sum_outer
from pointtransfer.ops.tables import Table, map_table


class Pairs(NamedTuple):
    """Group k is source[bounds[k]:bounds[k + 1]], and the same of target. No row recurs in it."""

    source: Tensor
    target: Tensor
    bounds: np.ndarray

    @classmethod
    def from_groups(cls, groups: Sequence[tuple[Tensor, Tensor]]) -> "Pairs":
        sources, targets = zip(*groups, strict=True)
        bounds = np.array([0, *accumulate(source.shape[0] for source in sources)])
        return cls(torch.cat(sources), torch.cat(targets), bounds)

    def flipped(self) -> "Pairs":
        return Pairs(self.target, self.source, self.bounds)

    def groups(self) -> list[tuple[int, Tensor, Tensor]]:
        spans = enumerate(pairwise(self.bounds.tolist()))
        return [(k, self.source[a:b], self.target[a:b]) for k, (a, b) in spans if a < b]


def map_pairs(rows: Tensor, weight: Tensor, pairs: Pairs | Table, outputs: int) -> Tensor:
    """out[target] += rows[source] @ weight[group], on `outputs` rows. Keeps nothing per pair."""
    if isinstance(pairs, Table):
        return map_table(rows, weight, pairs)
    return _MapPairs.apply(rows.contiguous(), weight.contiguous(), pairs, outputs)


class _MapPairs(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, pairs: Pairs, outputs: int) -> Tensor:
        ctx.save_for_backward(rows, weight)
        ctx.pairs, ctx.dtype = pairs, precision.of_products(weight.mT)
        out = rows.new_zeros(outputs, weight.shape[2])
        if kernels.has_kernels(rows):
            add_mapped(rows, weight, False, *pairs, out)
            return out
        rows, weight = rows.to(ctx.dtype), weight.to(ctx.dtype)
        for k, source, target in pairs.groups():
            out.index_add_(0, target, (rows.index_select(0, source) @ weight[k]).to(out))
        return out

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = ctx.saved_tensors
        grad, grad_rows = grads[0].contiguous(), torch.zeros_like(rows)
        if kernels.has_kernels(rows):
            grad_weight = torch.empty_like(weight)
            add_mapped(grad, weight, True, *ctx.pairs.flipped(), grad_rows)
            sum_outer(rows, grad, *ctx.pairs, grad_weight)
            return grad_rows, grad_weight, None, None
        grad_weight = torch.zeros_like(weight)
        rows, weight, grad = (tensor.to(ctx.dtype) for tensor in (rows, weight, grad))
        for k, source, target in ctx.pairs.groups():
            arrived = grad.index_select(0, target)
            grad_rows.index_add_(0, source, (arrived @ weight[k].T).to(grad_rows))
            grad_weight[k] = rows.index_select(0, source).T @ arrived
        return grad_rows, grad_weight, None, None
