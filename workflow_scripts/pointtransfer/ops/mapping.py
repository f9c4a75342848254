"""A linear map of groups, with its output's batch statistics, in one pass over memory."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.nn import functional

from pointtransfer.ops import kernels, memory, precision
from pointtransfer.ops.groups import Groups, some
from pointtransfer.ops.kernels import BLOCK, narrow, widen
from pointtransfer.ops.linear import add_cross, product
from pointtransfer.ops.normalisation import Moments, block_sums, through_moments


def map_groups(
    groups: Groups, weight: Tensor, bias: Tensor | None, statistics: bool
) -> tuple[Tensor, Moments | None]:
    """rows @ weight.T + bias, and its moments if asked for. A bias may have a row for each group.

    Under mixed precision the output is bfloat16.
    """
    count, size, _ = groups.shape
    dtype = precision.of_products(weight)
    bias = None if bias is None else bias.expand(count, -1)
    if kernels.has_kernels(weight):
        mapped, *taken = _Map.apply(groups, dtype, statistics, weight, bias, *groups.inputs)
        return mapped, Moments(count * size, *taken) if statistics else None

    def of_part(part: slice) -> tuple[Tensor, Moments | None]:
        mapped = functional.linear(groups.plain(part, dtype), weight.to(dtype))
        mapped = mapped if bias is None else mapped + some(bias, part)[:, None].to(dtype)
        return with_moments(mapped) if statistics else (mapped, None)

    return join_parts(groups.in_parts(max(weight.shape), of_part))


def with_moments(mapped: Tensor) -> tuple[Tensor, Moments]:
    if gpu := kernels.triton(mapped):
        mapped, mean, variance = gpu.normalisation.with_moments(mapped)
        return mapped, Moments(mapped.shape[:-1].numel(), mean, variance)
    return mapped, Moments.plain(mapped)


def join_parts(parts: list[tuple[Tensor, Any]]) -> tuple[Tensor, Moments | None]:
    if len(parts) == 1:
        return parts[0]
    values, taken = zip(*parts, strict=True)
    return torch.cat(values), Moments.joined(taken) if taken[0] else None


class _Map(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        groups: Groups,
        dtype: torch.dtype,
        statistics: bool,
        weight: Tensor,
        bias: Tensor | None,
        *inputs: Tensor,
    ) -> tuple[Tensor, ...]:
        count, size, _ = groups.shape
        mapped = memory.empty((count, size, len(weight)), dtype)
        matrix, centre = weight.to(dtype).contiguous(), weight.new_empty(len(weight))
        sums: list[Tensor] = []
        for part in kernels.tiles(count, size, max(weight.shape)):
            tile = product(groups.tile(part, dtype).flatten(0, 1), matrix)
            own = None if bias is None else bias[part].contiguous()
            if not sums:
                _estimate_mean(tile, own, size, centre)
            sums.append(block_sums(len(tile), centre))
            _store(tile, own, size, centre, mapped[part].flatten(0, 1), sums[-1])
        if not statistics:
            groups.keep(ctx, weight, None, None)
            return (mapped,)
        _, mean, variance = Moments.from_sums(count * size, centre, torch.cat(sums))
        groups.keep(ctx, weight, mapped, mean)
        return mapped, mean, variance

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        groups, weight, mapped, mean = Groups.kept(ctx)
        direct, *of_moments = (grad.contiguous() for grad in grads)
        wants_bias, wants_inputs = ctx.needs_input_grad[4], any(ctx.needs_input_grad[5:])
        count, size, _ = groups.shape
        transposed = weight.T.to(direct.dtype).contiguous()
        grad_weight = torch.zeros_like(weight, memory_format=torch.contiguous_format)
        grad_bias = weight.new_empty(count, len(weight)) if wants_bias else None
        totals = groups.new_gradients() if wants_inputs else [None] * len(groups.inputs)
        for part in kernels.tiles(count, size, max(weight.shape)):
            grad = direct[part].flatten(0, 1)
            if of_moments:
                rows, own, grad = mapped[part].flatten(0, 1), grad, torch.empty_like(grad)
                through_moments(rows, mean, *of_moments, count * size, own, grad)
            add_cross(grad_weight, grad, groups.tile(part, grad.dtype))
            grad = grad.unflatten(0, (-1, size))
            if grad_bias is not None:
                grad_bias[part] = grad.sum(1, dtype=weight.dtype)
            if wants_inputs:
                groups.add_gradients(part, product(grad, transposed), totals)
        return None, None, None, grad_weight, grad_bias, *totals


@kernels.serial_kernel
def _estimate_mean(rows: np.ndarray, bias: np.ndarray | None, size: int, out: np.ndarray) -> None:
    """Any centre gives the same moments. One near the mean keeps the variance's digits."""
    sample = range(0, len(rows), max(1, len(rows) // 32))
    out[:] = 0
    for r in sample:
        for c in range(len(out)):
            out[c] += widen(rows[r, c]) / len(sample)
            if bias is not None:
                out[c] += bias[r // size, c] / len(sample)


@kernels.kernel
def _store(
    rows: np.ndarray,
    bias: np.ndarray | None,
    size: int,
    centre: np.ndarray,
    out: np.ndarray,
    sums: np.ndarray,
) -> None:
    for block in prange(len(sums)):
        for r in range(block * BLOCK, min(len(rows), (block + 1) * BLOCK)):
            group = np.uint64(r // size)
            for c in range(rows.shape[1]):
                value = widen(rows[r, c])
                if bias is not None:
                    value += bias[group, c]
                out[r, c] = stored = narrow(value, out)
                offset = widen(stored) - centre[c]
                sums[block, 0, c] += offset
                sums[block, 1, c] += offset * offset
