"""STRL's crop and cutout: random boxes that remove points from each cloud of a batch.

Clouds are (batch, 3, points), so that each coordinate is one run of memory. They keep their
size, and `present`, (batch, points), says which points are left.
"""

import numpy as np
import torch
from torch import Tensor

from pointtransfer.ops import kernels
from pointtransfer.ops.neighbours import take

TRIES = 10
CROP_SIDE = (0.6, 1.1)
CROP_ASPECT = (0.75, 1.33)
CUTOUT_SIDE = (0.3, 0.6)


def crop(xyz: Tensor, present: Tensor, least: int, chance: float) -> Tensor:
    """The points left when each cloud, with this chance, keeps only a box."""
    side = xyz.new_empty(len(xyz), TRIES).uniform_(*CROP_SIDE)
    aspect = torch.empty_like(side).uniform_(*CROP_ASPECT)
    sides = torch.stack([side, side * aspect, side / aspect], -1)
    return _try_boxes(xyz, present, sides, least, chance, keep_inside=True)


def cutout(xyz: Tensor, present: Tensor, least: int, chance: float) -> Tensor:
    """The points left when each cloud, with this chance, loses a box."""
    sides = xyz.new_empty(len(xyz), TRIES, 3).uniform_(*CUTOUT_SIDE)
    return _try_boxes(xyz, present, sides, least, chance, keep_inside=False)


def bounds(xyz: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
    """The lowest corner and the extents of the points that are present, each (batch, 3)."""
    away = _absence(present)
    low = (xyz + away).amin(-1)
    return low, (xyz - away).amax(-1) - low


def _try_boxes(
    xyz: Tensor, present: Tensor, sides: Tensor, least: int, chance: float, keep_inside: bool
) -> Tensor:
    """Apply the first box that removes something and leaves `least` points, if there is one."""
    corner, extents = (values[:, None] for values in bounds(xyz, present))
    # A side longer than the cloud overhangs both its ends.
    centres = corner + extents * ((1 - sides) * torch.rand_like(sides) + sides / 2)
    tries = torch.stack([centres, extents * sides / 2], 2)
    xyz = xyz + _absence(present)  # no box reaches a point that has gone
    before = present.sum(-1, keepdim=True)
    held = _count_inside(xyz, tries)
    left = held if keep_inside else before - held
    wanted = torch.rand(before.shape, device=xyz.device) < chance
    works, first = (wanted & (left >= least) & (left < before)).max(1)
    inside = _inside(xyz, take(tries, first)).bool()
    return present & ~(works[:, None] & (~inside if keep_inside else inside))


def _inside(xyz: Tensor, box: Tensor) -> Tensor:
    """1 for points strictly inside a (batch, 2, 3) box, a centre and half its sides, or else 0."""
    centre, reach = box[..., None].unbind(1)
    # Comparing in place keeps floats, which a CPU handles several times faster than booleans.
    return (xyz - centre).abs_().lt_(reach).amin(1)


def _absence(present: Tensor) -> Tensor:
    """0 for a point that is present and infinity for the rest, without a branch for each."""
    return 1 / present[:, None].float() - 1


def _count_inside(xyz: Tensor, tries: Tensor) -> Tensor:
    if not kernels.has_kernels(xyz):
        return torch.stack([_inside(xyz, box).sum(-1) for box in tries.unbind(1)], 1)
    counts = torch.empty(tries.shape[:2], dtype=torch.int64)
    _count(xyz.contiguous(), tries, counts)
    return counts


@kernels.serial_kernel
def _count(xyz: np.ndarray, tries: np.ndarray, out: np.ndarray) -> None:
    for cloud, box in np.ndindex(out.shape):
        xs, ys, zs = xyz[cloud, 0], xyz[cloud, 1], xyz[cloud, 2]
        x, y, z = tries[cloud, box, 0]
        dx, dy, dz = tries[cloud, box, 1]
        count = 0
        for i in range(len(xs)):
            count += (abs(xs[i] - x) < dx) & (abs(ys[i] - y) < dy) & (abs(zs[i] - z) < dz)
        out[cloud, box] = count
