"""Each group's maximum of rows @ weight.T, without storing the product.

`rows` is (groups, size, channels) and `weight` is (outputs, channels).
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from pointtransfer.ops.gpu.common import (
    NO_KEY,
    block,
    index_of,
    key,
    launch,
    product,
    span,
    value_of,
)

_ROWS = 64  # in a tile of the product; small groups share one
_OUTPUTS = tl.constexpr(64)
_CHANNELS = tl.constexpr(32)
_RUN = tl.constexpr(16)  # groups whose weight gradients are summed before an atomic addition


@torch.no_grad()
def mapped_winners(rows: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """(groups, outputs) float32 peaks, and the int32 row of its group that gave each."""
    (groups, size, channels), outputs = rows.shape, len(weight)
    peaks = rows.new_empty(groups, outputs, dtype=torch.float32)
    winners = torch.empty_like(peaks, dtype=torch.int32)
    each = block(size, _ROWS)
    together = _ROWS // each
    grid = triton.cdiv(groups, together), triton.cdiv(outputs, _OUTPUTS.value)
    tensors = rows.contiguous(), weight.contiguous(), peaks, winners
    sizes = groups, size, outputs, channels, together, each
    launch(_maximum, grid, *tensors, *sizes, _precision(rows))
    return peaks, winners


def mapped_maximum(rows: Tensor, weight: Tensor) -> Tensor:
    """The peaks alone, with gradients."""
    return _Maximum.apply(rows.contiguous(), weight.contiguous())


def _precision(rows: Tensor) -> str:
    # This setting follows `allow_tf32`, which itself cannot be read once this one has been set.
    allowed = torch.backends.cuda.matmul.fp32_precision == "tf32"
    return "tf32" if allowed or rows.dtype == torch.bfloat16 else "ieee"  # bfloat16 fits in TF32


class _Maximum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor) -> Tensor:
        peaks, winners = mapped_winners(rows, weight)
        ctx.save_for_backward(rows, weight, winners)
        return peaks

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, ...]:
        rows, weight, winners = ctx.saved_tensors
        (groups, size, channels), outputs = rows.shape, len(weight)
        totals = tuple(torch.zeros_like(value, dtype=torch.float32) for value in (rows, weight))
        grid = (
            triton.cdiv(groups, _RUN.value),
            triton.cdiv(outputs, _OUTPUTS.value),
            triton.cdiv(channels, _CHANNELS.value),
        )
        tensors = rows, weight, winners, grads[0].contiguous(), *totals
        launch(_through_winners, grid, *tensors, groups, size, outputs, channels)
        return totals


@triton.jit
def _maximum(
    rows: tl.tensor,
    weight: tl.tensor,
    peaks: tl.tensor,
    winners: tl.tensor,
    groups: int,
    size: int,
    outputs: int,
    CHANNELS: tl.constexpr,
    TOGETHER: tl.constexpr,
    EACH: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """A tile of the product holds EACH rows from each of TOGETHER groups."""
    o, lane = span(tl.program_id(1), _OUTPUTS), span(tl.program_id(0), TOGETHER * EACH)
    group = lane // EACH
    best = tl.full((TOGETHER, _OUTPUTS), NO_KEY, tl.int64)
    for start in range(0, size, EACH):
        r = start + lane % EACH
        exists = (group < groups) & (r < size)
        left, right = rows + (group * size + r) * CHANNELS, weight + o * CHANNELS
        mapped = product(left, exists, right, o < outputs, CHANNELS, PRECISION)
        keys = key(mapped, r[:, None], exists[:, None])
        best = tl.maximum(best, tl.max(tl.reshape(keys, (TOGETHER, EACH, _OUTPUTS)), 1))
    g = span(tl.program_id(0), TOGETHER)[:, None]
    at, wanted = g * outputs + o[None, :], (g < groups) & (o < outputs)[None, :]
    tl.store(peaks + at, value_of(best), wanted)
    tl.store(winners + at, index_of(best), wanted)


@triton.jit
def _through_winners(
    rows: tl.tensor,
    weight: tl.tensor,
    winners: tl.tensor,
    grad_peaks: tl.tensor,
    grad_rows: tl.tensor,
    grad_weight: tl.tensor,
    groups: int,
    size: int,
    outputs: int,
    channels: int,
) -> None:
    o, c = span(tl.program_id(1), _OUTPUTS)[:, None], span(tl.program_id(2), _CHANNELS)[None, :]
    exists = (o < outputs) & (c < channels)
    weights = tl.load(weight + o * channels + c, exists).to(tl.float32)
    total = tl.zeros_like(weights)
    first = tl.program_id(0).to(tl.int64) * _RUN
    for step in range(tl.minimum(groups - first, _RUN)):
        g = first + step
        grad = tl.load(grad_peaks + g * outputs + o, o < outputs)
        at = (g * size + tl.load(winners + g * outputs + o, o < outputs)) * channels + c
        tl.atomic_add(grad_rows + at, grad * weights, exists, sem="relaxed")
        total += grad * tl.load(rows + at, exists).to(tl.float32)
    tl.atomic_add(grad_weight + o * channels + c, total, exists, sem="relaxed")
