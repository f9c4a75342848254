"""Batch norm's two halves, each in one pass over memory. The channels come last.

Each program takes a run of rows and some channels, and leaves its own sums for PyTorch to add up.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from pointtransfer.ops.gpu.common import block, launch, read, span, store_sums

_TILE = 2048  # values
_CHANNELS = 64
_MOST_RUNS = 1024  # enough to fill a GPU


def with_moments(values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The values, and each channel's mean and biased variance in float32.

    Go on with these values: their gradient is then added in the same pass as the moments'.
    """
    return _Moments.apply(values.contiguous())


def activated(
    values: Tensor,
    scale: Tensor,
    shift: Tensor,
    skip: Tensor | None,
    slope: float,
    dtype: torch.dtype,
) -> Tensor:
    """Leaky ReLU of values * scale + shift + skip."""
    skip = None if skip is None else skip.contiguous()
    terms = values.contiguous(), scale.contiguous(), shift.contiguous(), skip
    return _Activated.apply(*terms, float(slope), dtype)


class _Moments(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        rows = values.flatten(0, -2)
        offset, square = _summed(_sum_powers, rows) / len(rows)
        mean = offset + rows[0]
        ctx.save_for_backward(values, mean)
        return values, mean, square.addcmul(offset, offset, value=-1).clamp_(min=0)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Tensor:
        values, mean = ctx.saved_tensors
        out = torch.empty_like(values)
        _over_rows(_through_moments, values, mean, *(grad.contiguous() for grad in grads), out)
        return out


class _Activated(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        values: Tensor,
        scale: Tensor,
        shift: Tensor,
        skip: Tensor | None,
        slope: float,
        dtype: torch.dtype,
    ) -> Tensor:
        out = torch.empty_like(values, dtype=dtype)
        _over_rows(_activate, values, scale, shift, skip, slope, out)
        ctx.save_for_backward(values, scale, shift, skip)
        ctx.slope = slope
        return out

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        values, _, _, skip = terms = ctx.saved_tensors
        of_values = torch.empty_like(values)
        of_skip = None if skip is None else torch.empty_like(skip)
        of_scale, of_shift = _summed(
            _activate_backward, *terms, ctx.slope, grads[0].contiguous(), of_values, of_skip
        )
        return of_values, of_scale, of_shift, of_skip, None, None


def _layout(values: Tensor) -> tuple[int, int, int]:
    """The count of runs, and a tile's rows and channels."""
    channels = block(values.shape[-1], _CHANNELS)
    rows = _TILE // channels
    return min(_MOST_RUNS, triton.cdiv(values.shape[:-1].numel(), rows)), rows, channels


def _over_rows(kernel: Any, values: Tensor, *rest: Tensor | float | None) -> None:
    (runs, rows, channels), width = _layout(values), values.shape[-1]
    grid = runs, triton.cdiv(width, channels)
    launch(kernel, grid, values, *rest, values.shape[:-1].numel(), width, rows, channels)


def _summed(kernel: Any, values: Tensor, *rest: Tensor | float | None) -> Tensor:
    """(2, channels)."""
    sums = values.new_empty(_layout(values)[0], 2, values.shape[-1], dtype=torch.float32)
    _over_rows(kernel, values, *rest, sums)
    return sums.sum(0)


@triton.jit
def _tile(tile: int, c: tl.tensor, count: int, width: int, ROWS: tl.constexpr) -> tl.tuple:
    """Where its values are, and which exist."""
    r = span(tl.cast(tile, tl.int64), ROWS)[:, None]
    return r * width + c, (r < count) & (c < width)


@triton.jit(do_not_specialize=["count"])
def _sum_powers(
    values: tl.tensor,
    sums: tl.tensor,
    count: int,
    width: int,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    """From the first row, which is near enough to the mean to keep the variance's digits."""
    c = span(tl.program_id(1), CHANNELS)[None, :]
    centre = read(values + c, c < width)
    first, second = tl.zeros((ROWS, CHANNELS), tl.float32), tl.zeros((ROWS, CHANNELS), tl.float32)
    for tile in range(tl.program_id(0), tl.cdiv(count, ROWS), tl.num_programs(0)):
        at, exists = _tile(tile, c, count, width, ROWS)
        offset = tl.where(exists, read(values + at, exists) - centre, 0)
        first += offset
        second += offset * offset
    store_sums(sums, first, second, c, width)


@triton.jit(do_not_specialize=["count"])
def _through_moments(
    values: tl.tensor,
    means: tl.tensor,
    direct: tl.tensor,
    of_mean: tl.tensor,
    of_variance: tl.tensor,
    out: tl.tensor,
    count: int,
    width: int,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    c = span(tl.program_id(1), CHANNELS)[None, :]
    mean = read(means + c, c < width)
    base, gain = read(of_mean + c, c < width) / count, 2 * read(of_variance + c, c < width) / count
    for tile in range(tl.program_id(0), tl.cdiv(count, ROWS), tl.num_programs(0)):
        at, exists = _tile(tile, c, count, width, ROWS)
        grad = base + gain * (read(values + at, exists) - mean)
        tl.store(out + at, grad + read(direct + at, exists), exists)


@triton.jit(do_not_specialize=["count"])
def _activate(
    values: tl.tensor,
    scales: tl.tensor,
    shifts: tl.tensor,
    skip: tl.tensor,
    slope: float,
    out: tl.tensor,
    count: int,
    width: int,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    c = span(tl.program_id(1), CHANNELS)[None, :]
    scale, shift = read(scales + c, c < width), read(shifts + c, c < width)
    for tile in range(tl.program_id(0), tl.cdiv(count, ROWS), tl.num_programs(0)):
        at, exists = _tile(tile, c, count, width, ROWS)
        value = read(values + at, exists) * scale + shift
        if skip is not None:
            value += read(skip + at, exists)
        tl.store(out + at, tl.where(value > 0, value, value * slope), exists)


@triton.jit(do_not_specialize=["count"])
def _activate_backward(
    values: tl.tensor,
    scales: tl.tensor,
    shifts: tl.tensor,
    skip: tl.tensor,
    slope: float,
    grads: tl.tensor,
    of_values: tl.tensor,
    of_skip: tl.tensor,
    sums: tl.tensor,
    count: int,
    width: int,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    c = span(tl.program_id(1), CHANNELS)[None, :]
    scale, shift = read(scales + c, c < width), read(shifts + c, c < width)
    first, second = tl.zeros((ROWS, CHANNELS), tl.float32), tl.zeros((ROWS, CHANNELS), tl.float32)
    for tile in range(tl.program_id(0), tl.cdiv(count, ROWS), tl.num_programs(0)):
        at, exists = _tile(tile, c, count, width, ROWS)
        mapped, grad = read(values + at, exists), read(grads + at, exists)
        value = mapped * scale + shift
        if skip is not None:
            value += read(skip + at, exists)
        grad = tl.where(value > 0, grad, grad * slope)
        if skip is not None:
            tl.store(of_skip + at, grad, exists)
        tl.store(of_values + at, grad * scale, exists)
        first += grad * mapped
        second += grad
    store_sums(sums, first, second, c, width)
