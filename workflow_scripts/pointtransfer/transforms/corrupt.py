"""Point-DAE's corruptions, on a whole batch at once. Each shape gets its own draw."""

import numpy as np
import torch
from torch import Tensor

from pointtransfer.ops.neighbours import take
from pointtransfer.transforms import augment
from pointtransfer.transforms.batch import Batch

MOST_TRANSFORMS = 3
MOST_HOLES = 7
MASKED_SHARE = (0.1, 0.5)


def distort(batch: Batch) -> Batch:
    """Apply one to three different affine transforms, in random order."""
    like, shapes = batch.points, len(batch.points)
    identity = torch.eye(3, dtype=like.dtype, device=like.device).expand(shapes, 3, 3)

    def uniform(low: float, high: float, rows: int = 1) -> Tensor:
        return like.new_empty(shapes, rows, 3).uniform_(low, high)

    shift = uniform(-0.5, 0.5)
    matrices = [
        identity,  # the translation
        identity * uniform(0.5, 2),
        augment.random_rotations(like, 180),
        identity * torch.where(uniform(0, 1) < 0.5, -1, 1),
        identity + (1 - identity) * uniform(-0.5, 0.5, rows=3),
    ]
    order = like.new_empty(shapes, len(matrices)).uniform_().argsort()
    counts = torch.randint(1, MOST_TRANSFORMS + 1, (shapes, 1, 1), device=like.device)
    chosen = take(torch.stack(matrices, 1), order)
    for turn in range(MOST_TRANSFORMS):
        applies = counts > turn
        moves = applies & (order[:, turn, None, None] == 0)
        batch = augment.transform(batch, chosen[:, turn].where(applies, identity), shift * moves)
    return batch


def holes(points: Tensor, most: float = MASKED_SHARE[1]) -> Tensor:
    """(batch, points), true in up to seven holes that each surround a random remaining point."""
    shapes, size, _ = points.shape
    total = (points.new_empty(shapes, 1).uniform_(min(MASKED_SHARE[0], most), most) * size).floor()
    counts = torch.randint(1, MOST_HOLES + 1, (shapes, 1), device=points.device)
    # Random cuts share out the total. The cuts beyond a shape's last hole lie at its end.
    is_cut = torch.arange(1, MOST_HOLES + 1, device=points.device) < counts
    cuts = points.new_empty(shapes, MOST_HOLES).uniform_().where(is_cut, 1).sort().values
    xyz, luck = points.mT.contiguous(), points.new_empty(shapes, size).uniform_()
    masked = torch.zeros(shapes, size, dtype=torch.bool, device=points.device)
    for masked_by_now in (cuts * total).long().split(1, dim=1):
        centre = take(points, luck.masked_fill(masked, -1).argmax(1, keepdim=True))
        distances = (xyz - centre.mT).square_().sum(1).masked_fill_(masked, -1)
        masked = masked | (distances < _sorted(distances).gather(1, masked_by_now))
    return masked


def survivors(masked: Tensor, count: int) -> Tensor:
    """(batch, count) different points that are not masked, drawn at random."""
    luck = torch.randint(2**30, masked.shape, device=masked.device).masked_fill_(masked, 2**30)
    places = torch.arange(masked.shape[1], device=masked.device)
    return _sorted(luck << 32 | places)[:, :count] & 0xFFFFFFFF


def _sorted(rows: Tensor) -> Tensor:
    """NumPy is ten times quicker than PyTorch on a CPU."""
    return torch.from_numpy(np.sort(rows.numpy())) if rows.is_cpu else rows.sort().values
