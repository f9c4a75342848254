"""What `augmentations` may name. Each is a random change to a batch of normalised shapes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch

from pointtransfer.transforms import augment
from pointtransfer.transforms.batch import Batch

JITTER, MOST_JITTER = 0.01, 0.05
MOST_DROPPED = 0.875


def _jitter(batch: Batch) -> Batch:
    noise = (JITTER * torch.randn_like(batch.points)).clamp(-MOST_JITTER, MOST_JITTER)
    return replace(batch, points=batch.points + noise)


def _dropout(batch: Batch) -> Batch:
    """As in PointNet++, a dropped point becomes a copy of the first, so the size stays."""
    shares = MOST_DROPPED * torch.rand_like(batch.points[:, :1, :1])
    is_kept = torch.rand_like(batch.points[..., :1]) >= shares
    return replace(batch, points=batch.points.where(is_kept, batch.points[:, :1]))


AUGMENTATIONS: dict[str, Callable[[Batch], Batch]] = {
    "none": lambda batch: batch,
    "scale": partial(augment.scale, low=2 / 3, high=3 / 2, per_axis=True),
    "shift": partial(augment.translate, limit=0.2),
    "rotate": partial(augment.rotate, degrees=180, axes="z"),
    "tilt": partial(augment.rotate, degrees=15, axes="xy"),
    "jitter": _jitter,
    "dropout": _dropout,
}


def usual(rotate: bool) -> tuple[str, ...]:
    """Those of the study. Scanned objects face any way, so they are also turned."""
    return "scale", "shift", *["rotate"] * rotate
