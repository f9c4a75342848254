"""Nearest neighbours, without storing the distances."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from pointtransfer.ops.gpu.common import NO_KEY, block, index_of, key, launch, span

MOST_NEIGHBOURS = 64  # they are held in registers
_POINTS = tl.constexpr(64)
_QUERIES = tl.constexpr(16)
_DEPTH = tl.constexpr(16)  # the fewest channels that `tl.dot` takes
_TAKEN = tl.constexpr(2**63 - 1)  # above every key: a slot that is never the worst


@torch.no_grad()
def nearest(points: Tensor, k: int, queries: Tensor) -> Tensor:
    """(batch, queries, k) distinct indices, nearest first. A NaN distance counts as the largest.

    Centre the points and queries first: far from the origin, products lose digits.
    """
    batch, size, channels = points.shape
    if k > min(size, MOST_NEIGHBOURS):
        raise ValueError(f"k is at most {min(size, MOST_NEIGHBOURS)} here, not {k}")
    points, queries = points.float().contiguous(), queries.float().contiguous()
    # For one query q, q.p - |p|^2 / 2 falls as the distance to p grows.
    offsets = points.square().sum(-1) / -2
    asking = queries.shape[1]
    found = points.new_empty(batch, asking, k, dtype=torch.int64)
    grid = (batch * triton.cdiv(asking, _QUERIES.value),)
    sizes = size, asking, k, channels, block(k, MOST_NEIGHBOURS)
    # The search is a chain of reductions, which within one warp need no barrier.
    launch(_nearest, grid, points, queries, offsets, found, *sizes, num_warps=1)
    return found


@triton.jit
def _product(
    left: tl.tensor,
    left_exists: tl.tensor,
    right: tl.tensor,
    right_exists: tl.tensor,
    CHANNELS: tl.constexpr,
) -> tl.tensor:
    """left @ right.T, from pointers to the start of each row."""
    total = tl.zeros((left.shape[0], right.shape[0]), tl.float32)
    for start in range(0, CHANNELS, _DEPTH):
        c = start + tl.arange(0, _DEPTH)
        a = tl.load(left[:, None] + c[None, :], left_exists[:, None] & (c < CHANNELS)[None, :], 0)
        b = tl.load(right[None, :] + c[:, None], right_exists[None, :] & (c < CHANNELS)[:, None], 0)
        total = tl.dot(a, b, total, input_precision="ieee")
    return total


@triton.jit
def _nearest(
    points: tl.tensor,
    queries: tl.tensor,
    offsets: tl.tensor,
    found: tl.tensor,
    size: int,
    asking: int,
    k: int,
    CHANNELS: tl.constexpr,
    SLOTS: tl.constexpr,
) -> None:
    """Each query keeps its k best keys, unsorted. A better key takes the place of the worst."""
    tiles = tl.cdiv(asking, _QUERIES)
    b, q = (tl.program_id(0) // tiles).to(tl.int64), span(tl.program_id(0) % tiles, _QUERIES)
    query, asks = b * asking + q, q < asking
    # Empty slots differ from one another, so that they are filled one at a time.
    slot = tl.arange(0, SLOTS)[:, None] + tl.zeros((SLOTS, _QUERIES), tl.int64)
    kept = tl.where(slot < k, slot + NO_KEY, _TAKEN)
    worst = tl.min(kept, 0)
    for start in range(0, size, _POINTS):
        p = start + tl.arange(0, _POINTS)
        point, exists = b * size + p, p < size
        rows, query_rows = points + point * CHANNELS, queries + query * CHANNELS
        scores = _product(rows, exists, query_rows, asks, CHANNELS)
        scores += tl.load(offsets + point, exists)[:, None]
        scores = tl.where(scores == scores, scores, -float("inf"))
        keys = key(scores, p[:, None], exists[:, None] & asks[None, :])
        best = tl.max(keys, 0)
        while tl.max((best > worst).to(tl.int32), 0) > 0:
            kept = tl.where(kept == worst[None, :], tl.maximum(best, worst)[None, :], kept)
            keys = tl.where(keys == best[None, :], NO_KEY, keys)
            best, worst = tl.max(keys, 0), tl.min(kept, 0)
    for j in range(k):
        tl.store(found + query * k + (k - 1 - j), index_of(worst), asks)
        kept = tl.where(kept == worst[None, :], _TAKEN, kept)
        worst = tl.min(kept, 0)
