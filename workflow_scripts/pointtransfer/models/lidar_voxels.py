"""The grid of voxels ahead of a car, and a scan's points in it. x is forward and y is left."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from pointtransfer.ops.sparse import Level
from pointtransfer.ops.strided import Triple

BOTTOM, VOXEL_HEIGHT, SLICES = -3.0, 0.1, 40
POINTS_A_VOXEL = 5
_MULTIPLE = 16  # of voxels a side, since a detector halves the grid four times


class Area(NamedTuple):
    """In metres. The reaches are rounded up to what the grid needs."""

    voxel: float = 0.05
    ahead: float = 70.4
    aside: float = 40.0

    @property
    def shape(self) -> Triple:
        sides = (self.ahead / self.voxel, 2 * self.aside / self.voxel)
        x, y = (_MULTIPLE * math.ceil(round(side / _MULTIPLE, 6)) for side in sides)
        return x, y, SLICES

    @property
    def corner(self) -> tuple[float, float, float]:
        return 0.0, -self.shape[1] * self.voxel / 2, BOTTOM

    @property
    def sides(self) -> tuple[float, float, float]:
        return self.voxel, self.voxel, VOXEL_HEIGHT

    def in_voxels(self, points: Tensor) -> Tensor:
        return (points[..., :3] - points.new_tensor(self.corner)) / points.new_tensor(self.sides)

    def in_metres(self, voxels: Tensor) -> Tensor:
        return voxels * voxels.new_tensor(self.sides) + voxels.new_tensor(self.corner)

    def holds(self, points: Tensor) -> Tensor:
        places = self.in_voxels(points)
        return ((places >= 0) & (places < places.new_tensor(self.shape))).all(-1)

    def clouds(self, scans: Tensor) -> list[Tensor]:
        """What it holds of (batch, points, 4). A scan with nothing gets one point, of zeros."""
        held = [scan[self.holds(scan)] for scan in scans]
        return [cloud if len(cloud) else cloud.new_zeros(1, 4) for cloud in held]

    def voxelise(self, clouds: list[Tensor], most: int | None = None) -> tuple[Tensor, Level]:
        """The mean of each voxel's first points, in each cloud's first `most` voxels."""
        rows, voxels = [], []
        for number, cloud in enumerate(clouds):
            cells = torch.constant_pad_nd(self.in_voxels(cloud).long(), (1, 0), number)
            level = Level(cells)
            homes, order = level.holder.sort(stable=True)
            counts = homes.bincount()
            starts = counts.cumsum(0) - counts
            is_early = (
                torch.arange(len(cloud), device=cloud.device) < starts[homes] + POINTS_A_VOXEL
            )
            sums = cloud.new_zeros(len(level), 4)
            sums.index_add_(0, homes[is_early], cloud[order[is_early]])
            kept: slice | Tensor = slice(None)
            if most and len(level) > most:
                kept = order[starts].argsort()[:most].sort().values
            rows.append((sums / counts.clamp(max=POINTS_A_VOXEL)[:, None])[kept])
            voxels.append(level.voxels[kept])
        return torch.cat(rows), Level(torch.cat(voxels))
