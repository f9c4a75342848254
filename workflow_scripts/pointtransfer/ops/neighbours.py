"""Nearest neighbours within each cloud of a batch."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from pointtransfer.ops import kernels
from pointtransfer.ops.linear import product

_ROWS_A_TASK = 32


@torch.no_grad()
def nearest(points: Tensor, k: int) -> Tensor:
    """For (batch, points, channels), each point's k nearest: (batch, points, k), itself included.

    A cloud of fewer than k points gives all that it has.
    """
    batch, count, _ = points.shape
    k = min(k, count)
    points = points - points.mean(1, keepdim=True)  # far from the origin, products lose digits
    # Within a row, p.q - |q|^2 / 2 falls as the distance from p to q grows.
    offsets = points.square().sum(-1) / -2
    if not kernels.has_kernels(points):
        return torch.baddbmm(offsets[:, None], points, points.mT).topk(k).indices
    found = torch.zeros(batch, count, k, dtype=torch.int64)
    for cloud, offset, out in zip(points.contiguous(), offsets, found, strict=True):
        for tile in kernels.tiles(count, count):
            _largest(product(cloud[tile], cloud, offset), out[tile])
    return found


def take(rows: Tensor, index: Tensor) -> Tensor:
    """Pick rows of (batch, points, channels) by a per-cloud index of any shape."""
    cloud = torch.arange(len(rows), device=rows.device).view(-1, *[1] * (index.ndim - 1))
    return rows[cloud, index]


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
