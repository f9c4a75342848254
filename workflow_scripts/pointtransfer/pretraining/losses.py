"""The losses that several strategies share."""

import torch
from torch import Tensor
from torch.nn import functional

from pointtransfer.ops.neighbours import nearest, take

TEMPERATURE = 0.1


def chamfer(first: Tensor, second: Tensor) -> Tensor:
    """The mean squared distance to the other cloud's nearest point, summed over both directions.

    Both are (batch, points, 3), and may differ in their number of points.
    """

    def one_way(queries: Tensor, points: Tensor) -> Tensor:
        closest = take(points, nearest(points, 1, queries)[..., 0])
        return (queries - closest).square().sum(-1).mean()

    return one_way(first, second) + one_way(second, first)


def nt_xent(embeddings: Tensor) -> Tensor:
    """Each row of (views, channels) must pick its partner, half a batch away, among the others."""
    unit = functional.normalize(embeddings)
    rows = torch.arange(len(unit), device=unit.device)
    logits = (unit @ unit.T / TEMPERATURE).masked_fill(rows[:, None] == rows, -torch.inf)
    return functional.cross_entropy(logits, rows.roll(len(rows) // 2))
