"""Farthest-point sampling in one launch, one program a cloud."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from pointtransfer.ops.gpu.common import block, index_of, key, launch

_HELD = 4096  # points whose gaps stay in registers; any others pass through memory


@torch.no_grad()
def farthest(points: Tensor, count: int) -> Tensor:
    """(batch, count) indices: point 0, then always the point farthest from those picked."""
    clouds = points.float().mT.contiguous()
    batch, _, size = clouds.shape
    held = block(size, _HELD)
    gaps = clouds.new_full((batch, size), torch.inf)
    picks = clouds.new_zeros(batch, count, dtype=torch.int64)
    warps = 4 if held <= 1024 else 16
    launch(_farthest, (batch,), clouds, gaps, picks, size, count, held, num_warps=warps)
    return picks


@triton.jit
def _farthest(
    clouds: tl.tensor, gaps: tl.tensor, picks: tl.tensor, size: int, count: int, HELD: tl.constexpr
) -> None:
    b = tl.program_id(0).to(tl.int64)
    cloud, own_gaps, own_picks = clouds + b * 3 * size, gaps + b * size, picks + b * count
    held = tl.arange(0, HELD)
    held_xyz = _coordinates(cloud, held, size)
    held_gap = tl.full((HELD,), float("inf"), tl.float32)
    last = tl.zeros((), tl.int64)
    for i in range(1, count):
        picked = _coordinates(cloud, last, size)
        held_gap = _narrowed(held_gap, held_xyz, picked)
        widest = key(held_gap, held, held < size)
        for start in range(HELD, size, HELD):
            far = start + held
            gap = tl.load(own_gaps + far, far < size)
            gap = _narrowed(gap, _coordinates(cloud, far, size), picked)
            tl.store(own_gaps + far, gap, far < size)
            widest = tl.maximum(widest, key(gap, far, far < size))
            tl.debug_barrier()  # the thread that reads a gap need not be the one that wrote it
        last = index_of(tl.max(widest, 0))
        tl.store(own_picks + i, last)


@triton.jit
def _coordinates(cloud: tl.tensor, index: tl.tensor, size: int) -> tl.tuple:
    x, exists = cloud + index, index < size
    return tl.load(x, exists), tl.load(x + size, exists), tl.load(x + 2 * size, exists)


@triton.jit
def _narrowed(gap: tl.tensor, xyz: tl.tuple, picked: tl.tuple) -> tl.tensor:
    x, y, z = xyz[0] - picked[0], xyz[1] - picked[1], xyz[2] - picked[2]
    squared = x * x + y * y + z * z
    return tl.where(squared < gap, squared, gap)
