"""The robustness test's disturbances, on a whole batch at once. Each shape gets its own draw."""

import torch
from torch import Tensor

from pointtransfer.ops.neighbours import take
from pointtransfer.registry.components import CORRUPTIONS as KINDS
from pointtransfer.transforms import boxes, strl_views

NOISE_SHARE = 0.05


def disturb(points: Tensor, kind: str) -> Tensor:
    """Disturb normalised (batch, points, 3) shapes. They keep their size, place and scale."""
    if kind not in KINDS:
        raise ValueError(f"unknown disturbance {kind!r}: choose from {', '.join(KINDS)}")
    if kind == "jitter":
        return strl_views.jitter(points)
    size = points.shape[1]
    everything = torch.ones_like(points[..., 0], dtype=torch.bool)
    if kind == "noise":
        replaced = strl_views.sample(everything, round(NOISE_SHARE * size))
        index = replaced[..., None].expand(-1, -1, 3)
        return points.scatter(1, index, points.new_empty(index.shape).uniform_(-1, 1))
    remove = boxes.crop if kind == "crop" else boxes.cutout
    # At least half must be left, as in a view.
    left = remove(points.mT.contiguous(), everything, least=(size + 1) // 2, chance=1)
    copies = take(points, left.float().multinomial(size, replacement=True))
    return points.where(left[..., None], copies)
