"""Nearest neighbours within each cloud of a batch."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from pointtransfer import engines
from pointtransfer.ops import kernels
from pointtransfer.ops.groups import PLAIN_VALUES
from pointtransfer.ops.linear import product

_ROWS_A_TASK = 32


@torch.no_grad()
def nearest(points: Tensor, k: int, queries: Tensor | None = None) -> Tensor:
    """(batch, queries, k): each query's nearest among its own cloud's (batch, points, channels).

    The queries default to the points, each of which then finds itself too. A cloud of fewer
    than k points gives all that it has.
    """
    if adapter := engines.alternative("neighbours"):
        return adapter.nearest(points, k, queries)
    count = points.shape[1]
    k = min(k, count)
    centre = points.mean(1, keepdim=True)  # far from the origin, products lose digits
    points = (points - centre).contiguous()
    queries = points if queries is None else (queries - centre).contiguous()
    # For one query q, q.p - |p|^2 / 2 falls as the distance to p grows.
    offsets = points.square().sum(-1) / -2
    if not kernels.has_kernels(points):
        if (gpu := kernels.triton(points)) and k <= gpu.neighbours.MOST_NEIGHBOURS:
            return gpu.neighbours.nearest(points, k, queries)
        clouds = max(1, PLAIN_VALUES // (count * queries.shape[1]))
        parts = zip(*(t.split(clouds) for t in (offsets[:, None], queries, points.mT)), strict=True)
        return torch.cat([torch.baddbmm(*part).topk(k).indices for part in parts])
    found = torch.zeros(*queries.shape[:2], k, dtype=torch.int64)
    for cloud, asking, offset, out in zip(points, queries, offsets, found, strict=True):
        for tile in kernels.tiles(len(asking), 4, count // 4 + 1):
            _largest(product(asking[tile], cloud, offset), out[tile])
    return found


def take(rows: Tensor, index: Tensor) -> Tensor:
    """Pick rows of (batch, points, ...) by a per-cloud index of any shape."""
    # Unlike plain indexing, index_select has a quick and repeatable gradient on a CPU.
    picked = rows.flatten(0, 1).index_select(0, end_to_end(index, rows.shape[1]).flatten())
    return picked.unflatten(0, index.shape)


def end_to_end(index: Tensor, points: int) -> Tensor:
    """A per-cloud index as one into all clouds of the batch, laid end to end."""
    starts = torch.arange(len(index), device=index.device) * points
    return index + starts.view(-1, *[1] * (index.ndim - 1))


@kernels.kernel
def _largest(scores: np.ndarray, out: np.ndarray) -> None:
    """The columns of each row's k largest scores, largest first.

    Columns are dealt into lanes. The k-th largest lane maximum is a floor that few scores
    reach, and finding it takes no branches, so only those few are sorted.
    """
    rows, count = scores.shape
    k = out.shape[1]
    lanes = min(count, max(64, 2 * k))
    for task in prange((rows + _ROWS_A_TASK - 1) // _ROWS_A_TASK):
        peaks = np.empty(lanes, scores.dtype)
        kept = np.empty(k, scores.dtype)
        open_lanes = np.empty(lanes, np.uint64)
        candidates = np.empty(count, np.uint64)
        for r in range(task * _ROWS_A_TASK, min(rows, (task + 1) * _ROWS_A_TASK)):
            row, columns = scores[r], out[r]
            for lane in range(lanes):
                peaks[lane] = row[lane]
            for start in range(lanes, count, lanes):
                part = row[start : start + lanes]
                for lane in range(len(part)):
                    peaks[lane] = part[lane] if part[lane] > peaks[lane] else peaks[lane]

            floor, opened = peaks[0], 0
            for lane in range(lanes):
                above = np.int32(0)
                for other in range(lanes):
                    above = np.int32(above + (peaks[other] > peaks[lane]))
                open_lanes[opened] = lane
                opened += above < k
            for i in range(opened):
                peak = peaks[open_lanes[i]]
                floor = peak if i == 0 or peak < floor else floor

            found = 0
            for i in range(opened):
                for column in range(np.int64(open_lanes[i]), count, lanes):
                    candidates[found] = column
                    found += row[np.uint64(column)] >= floor

            for i in range(found):
                score, place = row[candidates[i]], min(i, k - 1)
                if i >= k and not score > kept[place]:
                    continue
                while place > 0 and score > kept[place - 1]:
                    kept[place], columns[place] = kept[place - 1], columns[place - 1]
                    place -= 1
                kept[place], columns[place] = score, candidates[i]
