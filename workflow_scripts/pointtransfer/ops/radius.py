"""The points within a radius, in each cloud of a batch."""

import numpy as np
import torch
from numba import prange
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from pointtransfer.ops import kernels

_BITS = 64  # points tested at once, into the bits of one integer


@torch.no_grad()
def within(points: Tensor, radius: float, k: int, queries: Tensor) -> Tensor:
    """(batch, queries, k): the first k of (batch, points, 3) that are nearer than `radius`.

    A short group repeats its first point, and an empty one holds -1.
    """
    count = points.shape[1]
    if kernels.has_kernels(points):
        padding = points.new_full((len(points), 3, -count % _BITS), torch.inf)
        found = torch.empty(*queries.shape[:2], k, dtype=torch.int64)
        _within(torch.cat([points.mT, padding], 2), queries.contiguous(), radius**2, found)
        return found
    distances = torch.cdist(queries, points, compute_mode="donot_use_mm_for_euclid_dist")
    places = torch.arange(count, device=points.device).where(distances < radius, count)
    found = torch.nn.functional.pad(places, (0, max(0, k - count)), value=count)
    found = found.topk(k, largest=False).values
    found = found.where(found < count, found[..., :1])
    return found.where(found < count, -1)


@kernels.kernel
def _within(clouds: np.ndarray, queries: np.ndarray, squared: float, out: np.ndarray) -> None:
    limit, (batch, asking, k) = clouds.dtype.type(squared), out.shape
    for task in prange(batch * asking):
        b, q = task // asking, task % asking
        x, y, z, found = queries[b, q, 0], queries[b, q, 1], queries[b, q, 2], 0
        for start in range(0, clouds.shape[2], _BITS):
            near = np.uint64(0)
            for bit in range(_BITS):
                j = np.uint64(start + bit)
                dx, dy, dz = clouds[b, 0, j] - x, clouds[b, 1, j] - y, clouds[b, 2, j] - z
                near |= np.uint64(dx * dx + dy * dy + dz * dz < limit) << np.uint64(bit)
            while near and found < k:
                out[b, q, found] = start + np.int64(trailing_zeros(near))
                near &= near - np.uint64(1)
                found += 1
            if found == k:
                break
        for place in range(found, k):
            out[b, q, place] = out[b, q, 0] if found else -1
