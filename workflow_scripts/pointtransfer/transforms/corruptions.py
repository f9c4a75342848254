"""ModelNet-C's seven corruptions (Ren, Pan and Liu, 2022), at levels 1 to 5.

Each takes (batch, points, 3) clouds of unit radius, and makes its own draw for each cloud. The
published counts are for 1,024 points, and here they keep that proportion for any other number.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from pointtransfer.ops.neighbours import take
from pointtransfer.transforms import augment
from pointtransfer.transforms.batch import Batch

PUBLISHED_POINTS = 1024
FEWEST_POINTS = 8  # that dropping leaves, since no backbone need take fewer
MOST_CLUSTERS = 7
CLUSTER_DEVIATIONS = (0.075, 0.125)


def scale(points: Tensor, level: int) -> Tensor:
    """Each axis by a factor within 1/s and s, where s is 1.6 to 2. Then normalised again."""
    most = 1.5 + level / 10
    points = augment.scale(Batch(points, points.new_empty(0)), 1 / most, most, per_axis=True).points
    centred = points - points.mean(1, keepdim=True)
    return centred / centred.norm(dim=2, keepdim=True).amax(1, keepdim=True).clamp(min=1e-12)


def jitter(points: Tensor, level: int) -> Tensor:
    """Gaussian noise with a deviation of 0.01 to 0.05."""
    return points + 0.01 * level * torch.randn_like(points)


def rotate(points: Tensor, level: int) -> Tensor:
    """About each axis, by up to 6 to 30 degrees."""
    return points @ augment.random_rotations(points, 6 * level)


def drop_global(points: Tensor, level: int) -> Tensor:
    """25 to 75% of the points, at random."""
    kept = max(FEWEST_POINTS, points.shape[1] * (7 - level) // 8)
    return _shuffled(points)[:, :kept]


def drop_local(points: Tensor, level: int) -> Tensor:
    """100 to 500 points, in one to seven holes. Each holds the nearest to a point that is left."""
    dropped = max(0, min(_count(points, 100 * level), points.shape[1] - FEWEST_POINTS))
    points, clusters = _shuffled(points), _clusters(points, dropped)
    is_gone = torch.zeros_like(points[..., 0], dtype=torch.bool)
    for cluster in range(MOST_CLUSTERS):
        centres = take(points, (~is_gone).float().multinomial(1))
        distances = (points - centres).square().sum(2).masked_fill(is_gone, torch.inf)
        nearest = distances.topk(dropped, largest=False).indices
        size = (clusters == cluster).sum(1, keepdim=True)
        is_inside = torch.arange(dropped, device=points.device) < size
        is_gone |= torch.zeros_like(is_gone).scatter(1, nearest, is_inside)
    return points[~is_gone].view(len(points), -1, 3)


def add_global(points: Tensor, level: int) -> Tensor:
    """10 to 50 points, uniform in the unit ball."""
    directions = points.new_empty(len(points), _count(points, 10 * level), 3).normal_()
    radii = torch.rand_like(directions[..., :1]) ** (1 / 3)
    return torch.cat([points, radii * directions / directions.norm(dim=2, keepdim=True)], 1)


def add_local(points: Tensor, level: int) -> Tensor:
    """100 to 500 points, in one to seven Gaussian clusters around points of the cloud."""
    points, clusters = _shuffled(points), _clusters(points, _count(points, 100 * level))
    deviations = points.new_empty(len(points), MOST_CLUSTERS).uniform_(*CLUSTER_DEVIATIONS)
    centres = take(points, clusters)
    added = centres + deviations.gather(1, clusters)[..., None] * torch.randn_like(centres)
    # One that falls outside the unit sphere is mirrored in it.
    return torch.cat([points, added / added.square().sum(2, keepdim=True).clamp(min=1)], 1)


CORRUPTIONS: dict[str, Callable[[Tensor, int], Tensor]] = {
    change.__name__: change
    for change in (scale, jitter, rotate, drop_global, drop_local, add_global, add_local)
}


def _count(points: Tensor, published: int) -> int:
    return max(1, round(published * points.shape[1] / PUBLISHED_POINTS))


def _shuffled(points: Tensor) -> Tensor:
    return take(points, torch.rand_like(points[..., 0]).argsort(1))


def _clusters(points: Tensor, count: int) -> Tensor:
    """(batch, count): to which of its cloud's one to seven clusters each new point belongs."""
    clusters = torch.randint(1, MOST_CLUSTERS + 1, (len(points), 1), device=points.device)
    return (clusters * torch.rand(len(points), count, device=points.device)).long()
