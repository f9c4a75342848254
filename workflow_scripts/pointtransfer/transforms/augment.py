"""Random changes to a whole batch at once, on its device. Each shape gets its own draw."""

import math
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from pointtransfer.ops.neighbours import take
from pointtransfer.transforms.batch import Batch


def for_transfer(batch: Batch) -> Batch:
    """What probes and fine-tuning train on: stretched along each axis, then moved."""
    return translate(scale(batch, 2 / 3, 3 / 2, per_axis=True), 0.2)


def crop(batch: Batch, share: float) -> Batch:
    """Keep the points that lie furthest along a random direction."""
    direction = torch.randn_like(batch.points[:, :1])
    count = max(1, round(share * batch.points.shape[1]))
    return keep(batch, (batch.points * direction).sum(-1).topk(count, sorted=False).indices)


def keep(batch: Batch, kept: Tensor) -> Batch:
    """The points at the (batch, count) indices `kept`, with their normals."""
    normals = None if batch.normals is None else take(batch.normals, kept)
    return Batch(take(batch.points, kept), batch.labels, normals, kept)


def transform(batch: Batch, matrices: Tensor, shift: Tensor | float = 0) -> Batch:
    """Apply a (batch, 3, 3) map to each shape, then a shift."""
    normals = batch.normals
    if normals is not None:
        # The cofactors: the inverse transpose up to a factor, and defined for any matrix.
        cofactors = torch.linalg.cross(matrices.roll(-1, 1), matrices.roll(-2, 1))
        normals = functional.normalize(normals @ cofactors.mT, dim=-1)
    return replace(batch, points=batch.points @ matrices.mT + shift, normals=normals)


def scale(batch: Batch, low: float, high: float, per_axis: bool = False) -> Batch:
    factors = _uniform(batch, low, high, 3 if per_axis else 1)
    return transform(batch, factors[:, 0].expand(-1, 3).diag_embed())


def translate(batch: Batch, limit: float) -> Batch:
    """By up to `limit` either way along each axis, in the cloud's units."""
    return replace(batch, points=batch.points + _uniform(batch, -limit, limit, 3))


def rotate(batch: Batch, degrees: float, axes: str = "xyz") -> Batch:
    return transform(batch, random_rotations(batch.points, degrees, axes))


def random_rotations(like: Tensor, degrees: float, axes: str = "xyz") -> Tensor:
    """A matrix for each cloud: about each of the axes in turn, by up to `degrees` either way."""
    limit = math.radians(degrees)
    turn = torch.eye(3, dtype=like.dtype, device=like.device)
    for axis in axes:
        turn = (
            axis_rotation("xyz".index(axis), like.new_empty(len(like)).uniform_(-limit, limit))
            @ turn
        )
    return turn


def _uniform(batch: Batch, low: float, high: float, count: int) -> Tensor:
    return batch.points.new_empty(len(batch.points), 1, count).uniform_(low, high)


def axis_rotation(axis: int, angles: Tensor) -> Tensor:
    """(batch, 3, 3) matrices for (batch,) angles in radians."""
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrices = angles.new_zeros(len(angles), 3, 3)
    matrices[:, axis, axis] = 1
    matrices[:, first, first] = matrices[:, second, second] = angles.cos()
    matrices[:, second, first] = angles.sin()
    matrices[:, first, second] = -angles.sin()
    return matrices
