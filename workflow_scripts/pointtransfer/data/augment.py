"""Random changes to a whole batch at once, on its device. Each shape gets its own draw."""

import math
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from pointtransfer.data.batches import Batch
from pointtransfer.ops.neighbours import take


def crop(batch: Batch, share: float) -> Batch:
    """Keep the points that lie furthest along a random direction."""
    direction = torch.randn_like(batch.points[:, :1])
    count = max(1, round(share * batch.points.shape[1]))
    kept = (batch.points * direction).sum(-1).topk(count, sorted=False).indices
    normals = None if batch.normals is None else take(batch.normals, kept)
    return Batch(take(batch.points, kept), batch.labels, normals, kept)


def scale(batch: Batch, low: float, high: float, per_axis: bool = False) -> Batch:
    factors = _uniform(batch, low, high, 3 if per_axis else 1)
    normals = batch.normals
    if normals is not None and per_axis:
        normals = functional.normalize(normals / factors, dim=-1)
    return replace(batch, points=batch.points * factors, normals=normals)


def translate(batch: Batch, limit: float) -> Batch:
    return replace(batch, points=batch.points + _uniform(batch, -limit, limit, 3))


def rotate(batch: Batch, degrees: float, axes: str = "xyz") -> Batch:
    """About each of the axes in turn, by up to `degrees` either way."""
    limit = math.radians(degrees)
    turn = torch.eye(3, dtype=batch.points.dtype, device=batch.points.device)
    for axis in axes:
        turn = _rotation("xyz".index(axis), _uniform(batch, -limit, limit, 1).flatten()) @ turn
    normals = None if batch.normals is None else batch.normals @ turn.mT
    return replace(batch, points=batch.points @ turn.mT, normals=normals)


def _uniform(batch: Batch, low: float, high: float, count: int) -> Tensor:
    return batch.points.new_empty(len(batch.points), 1, count).uniform_(low, high)


def _rotation(axis: int, angles: Tensor) -> Tensor:
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrices = angles.new_zeros(len(angles), 3, 3)
    matrices[:, axis, axis] = 1
    matrices[:, first, first] = matrices[:, second, second] = angles.cos()
    matrices[:, second, first] = angles.sin()
    matrices[:, first, second] = -angles.sin()
    return matrices
