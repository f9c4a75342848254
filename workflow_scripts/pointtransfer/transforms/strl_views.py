"""STRL's spatial views, of a whole batch at once, on its device. Each cloud gets its own draws.

Between upsampling and sampling, clouds are laid out as in `boxes`.
"""

import functools
import itertools

import torch
from torch import Tensor
from torch.nn import functional

from pointtransfer.config.schedules import Magnitudes
from pointtransfer.ops.neighbours import end_to_end, nearest, take
from pointtransfer.transforms import boxes
from pointtransfer.transforms.augment import axis_rotation
from pointtransfer.transforms.batch import Batch

NEIGHBOURS = 10
AVERAGED = 5
USUAL = Magnitudes()
ANGLE = (0.06, 0.18)  # deviation and limit, in radians
SHIFT = 0.1  # of each extent
JITTER_LIMIT = 5  # deviations


def shape_view(batch: Batch, by: Magnitudes = USUAL) -> Batch:
    """One view of each shape, with as many points as the shape has.

    Without `batch.neighbours`, the search for them costs far more than all the steps.
    """
    neighbours = neighbour_table(batch.points) if batch.neighbours is None else batch.neighbours
    # Starting from one of the points makes equal points exactly zero, which a mean would not.
    xyz, origins = upsample(batch.points - batch.points[:, :1], neighbours)
    return _view(batch, xyz, origins, by, boxes_last=False)


def frame_view(batch: Batch, by: Magnitudes = USUAL) -> Batch:
    """One view of each depth frame, with half its points. A frame needs no upsampling."""
    xyz = (batch.points - batch.points[:, :1]).mT.contiguous()
    origins = torch.arange(xyz.shape[2], device=xyz.device).expand(len(xyz), -1)
    return _view(batch, xyz, origins, by, boxes_last=True)


def _view(batch: Batch, xyz: Tensor, origins: Tensor, by: Magnitudes, boxes_last: bool) -> Batch:
    size = xyz.shape[2] // 2
    present = torch.ones_like(origins, dtype=torch.bool)
    if not boxes_last:
        present = boxes.crop(xyz, present, size, by.box_chance)
    xyz = normalise(xyz, present)
    if not boxes_last:
        present = boxes.cutout(xyz, present, size, by.box_chance)
    turns = small_rotations(xyz)
    xyz = (turns * xyz.new_empty(len(xyz), 1, 1).uniform_(1 / by.scaling, by.scaling)) @ xyz
    xyz = jitter(translate(xyz, present), by.jitter)
    if boxes_last:
        present = boxes.crop(xyz, present, size, by.box_chance)
        present = boxes.cutout(xyz, present, size, by.box_chance)
    # Dropout treats all points alike, so only the sampled ones need a draw.
    picked = drop_out(sample(present, size), present, by.dropped)
    points = xyz.mT.gather(1, picked[..., None].expand(-1, -1, 3))
    if batch.normals is None:
        return Batch(points, batch.labels)
    return Batch(points, batch.labels, take(batch.normals, origins.gather(1, picked)) @ turns.mT)


def neighbour_table(points: Tensor) -> Tensor:
    """(batch, points, 10) small integers: each point's nearest, itself among them."""
    fits = points.shape[1] <= torch.iinfo(torch.int16).max
    return nearest(points, NEIGHBOURS).to(torch.int16 if fits else torch.int32)


def upsample(points: Tensor, neighbours: Tensor) -> tuple[Tensor, Tensor]:
    """Double (batch, points, 3) clouds. A new point averages five neighbours of a random seed.

    Returns (batch, 3, 2 * points), and for each point the one it came from: itself, or its seed.
    """
    clouds, size, _ = points.shape
    if neighbours.shape != (clouds, size, min(size, NEIGHBOURS)):
        raise ValueError(
            f"a neighbour table of shape {tuple(neighbours.shape)} "
            f"does not belong to {clouds} clouds of {size} points"
        )
    subsets = _subsets(neighbours.shape[2], points.device)
    seeds = torch.randint(size, (clouds, size), device=points.device)
    columns = functional.embedding(torch.randint_like(seeds, len(subsets)), subsets)
    averaged = end_to_end(take(neighbours, seeds).gather(2, columns), size)
    new = functional.embedding_bag(averaged.flatten(0, 1), points.flatten(0, 1), mode="sum")
    own = torch.arange(size, device=points.device).expand_as(seeds)
    xyz = torch.cat([points.mT, new.view_as(points).mT / AVERAGED], 2)
    return xyz, torch.cat([own, seeds], 1)


def normalise(xyz: Tensor, present: Tensor) -> Tensor:
    """Centre the points that are present, and put the furthest of them at radius 1."""
    weights = present[:, None].to(xyz.dtype)
    centred = xyz - (xyz * weights).sum(-1, keepdim=True) / weights.sum(-1, keepdim=True)
    radius = (centred.square().sum(1, keepdim=True) * weights).amax(-1, keepdim=True).sqrt()
    return centred / radius.where(radius > 0, 1)


def small_rotations(like: Tensor) -> Tensor:
    """A matrix for each cloud: about x, then y, then z."""
    angles = _clipped_normal(like.new_empty(3, len(like)), *ANGLE)
    return axis_rotation(2, angles[2]) @ axis_rotation(1, angles[1]) @ axis_rotation(0, angles[0])


def translate(xyz: Tensor, present: Tensor) -> Tensor:
    """Moves (batch, 3, points) by up to a share of the extent of its `present` points."""
    _, extents = boxes.bounds(xyz, present)
    return xyz + (extents * torch.empty_like(extents).uniform_(-SHIFT, SHIFT))[..., None]


def jitter(coordinates: Tensor, deviation: float = USUAL.jitter) -> Tensor:
    noise = _clipped_normal(torch.empty_like(coordinates), deviation, JITTER_LIMIT * deviation)
    return noise.add_(coordinates)


def sample(present: Tensor, count: int) -> Tensor:
    """(batch, count) different points that are present, in random order."""
    keys = torch.rand(present.shape, device=present.device).masked_fill_(~present, -1)
    # Sorting would double the cost. Instead, each cloud enters one shuffle at its own place.
    orders = torch.randperm(count, device=present.device).repeat(2).unfold(0, count, 1)
    starts = torch.randint(max(count, 1), (len(present),), device=present.device)
    return keys.topk(count, sorted=False).indices.gather(1, orders[starts])


def drop_out(picked: Tensor, present: Tensor, most: float = USUAL.dropped) -> Tensor:
    """Replace a random share of the picked indices with that of the first point present."""
    first = present.byte().argmax(1, keepdim=True)
    share = most * torch.rand(first.shape, device=first.device)
    return first.where(torch.rand(picked.shape, device=picked.device) < share, picked)


def _clipped_normal(out: Tensor, deviation: float, limit: float) -> Tensor:
    return out.normal_(0, deviation).clamp_(-limit, limit)


@functools.cache
def _subsets(count: int, device: torch.device) -> Tensor:
    """Every way to choose five of `count` neighbours, so that one draw makes the choice."""
    ways = torch.tensor(list(itertools.combinations(range(count), AVERAGED)))
    return ways.to(device, non_blocking=True)
