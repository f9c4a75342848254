"""The index map of a strided sparse convolution that activates every output an input reaches."""

from typing import NamedTuple

import numpy as np
import torch

from pointtransfer.ops.pairs import Pairs
from pointtransfer.ops.sparse import Level

Triple = tuple[int, int, int]  # along x, y and z


class Stride(NamedTuple):
    """As in a dense convolution: out[v] sums rows[step * v - padding + offset] @ weight[offset]."""

    kernel: Triple
    step: Triple
    padding: Triple

    def shape_after(self, shape: Triple) -> Triple:
        x, y, z = ((n + 2 * p - k) // s + 1 for n, k, s, p in zip(shape, *self, strict=True))
        return x, y, z

    def of(self, level: Level, shape: Triple) -> tuple[Level, Pairs]:
        """For a level whose voxels lie in a grid of `shape`: the outputs, and the pairs to them."""
        places, reaches = [], []
        axes = zip(level.voxels.T[1:], self.shape_after(shape), *self, strict=True)
        for cells, size, kernel, step, padding in axes:
            moved = cells + padding - torch.arange(kernel, device=cells.device)[:, None]
            places.append(moved // step)
            reaches.append((places[-1] * step == moved) & (moved >= 0) & (places[-1] < size))
        reached = reaches[0][:, None, None] & reaches[1][:, None] & reaches[2]
        *offsets, source = reached.nonzero().T.contiguous()
        outputs = [p.take(o * len(level) + source) for p, o in zip(places, offsets, strict=True)]
        coarse = Level(torch.stack([level.voxels[:, 0].take(source), *outputs], 1))
        bounds = np.array([0, *reached.sum(-1).flatten().cumsum(0).tolist()])
        return coarse, Pairs(source, coarse.holder, bounds)
