"""PV-RCNN's sparse backbone (Shi et al., 2020), on lidar scans in metres."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple, NoReturn

from torch import Tensor, nn

from pointtransfer.models.backbone import Backbone, LazyLayer
from pointtransfer.models.lidar_voxels import Area
from pointtransfer.models.units import BatchNorm, sparse_weight
from pointtransfer.ops.pairs import Pairs, map_pairs
from pointtransfer.ops.sparse import Level
from pointtransfer.ops.strided import Stride
from pointtransfer.ops.tables import Table

EPSILON = 1e-3
FEWEST_CHANNELS = 16  # fewer would leave vector lanes idle, and save no time
_HALVE = Stride((3, 3, 3), (2, 2, 2), (1, 1, 1))
# How each layer is entered, its width, and how many convolutions follow on its own voxels.
STAGES = (
    (None, 16, 1),
    (_HALVE, 32, 2),
    (_HALVE, 64, 2),
    (_HALVE._replace(padding=(1, 1, 0)), 64, 2),
    (Stride((1, 1, 3), (1, 1, 2), (0, 0, 0)), 128, 0),
)
LAST_SLICES = 2


class Volume(NamedTuple):
    rows: Tensor
    level: Level


class Convolution(nn.Module):
    def __init__(self, offsets: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = sparse_weight(offsets, inputs, outputs)
        self.norm = BatchNorm(outputs, EPSILON)

    def forward(self, rows: Tensor, pairs: Pairs | Table, outputs: Level) -> Tensor:
        return self.norm.activate(map_pairs(rows, self.weight, pairs, len(outputs)))


class Stage(nn.Module):
    def __init__(self, stride: Stride | None, inputs: int, outputs: int, following: int) -> None:
        super().__init__()
        self.entry = Convolution(math.prod(stride.kernel) if stride else 27, inputs, outputs)
        self.following = nn.ModuleList(Convolution(27, outputs, outputs) for _ in range(following))

    def forward(self, rows: Tensor, pairs: Pairs | Table, level: Level) -> Tensor:
        rows = self.entry(rows, pairs, level)
        for convolution in self.following:
            rows = convolution(rows, level.to_itself, level)
        return rows


class LidarBackbone(Backbone):
    """Takes (batch, points, 4): xyz and reflectance. Rows of NaN fill up a shorter scan."""

    full_layers = 0
    columns = (4,)
    voxel: float = Area().voxel

    def __init__(self, width: float = 1.0) -> None:
        super().__init__(width)
        self.widths = tuple(self.scaled(channels) for _, channels, _ in STAGES)
        self.stages = nn.ModuleList(
            Stage(stride, inputs, self.scaled(channels), following)
            for (stride, channels, following), inputs in zip(
                STAGES, (4, *self.widths), strict=False
            )
        )

    def scaled(self, channels: int) -> int:
        return max(FEWEST_CHANNELS, super().scaled(channels))

    def layers(self, points: Tensor) -> Iterator[LazyLayer]:
        area = Area(self.voxel)
        for rows, level in self.volumes(area.clouds(points), area):
            yield LazyLayer(_no_points, partial(level.maximum, rows, len(points)))

    def volumes(
        self, clouds: list[Tensor], area: Area, most_voxels: int | None = None
    ) -> Iterator[Volume]:
        rows, level = area.voxelise(clouds, most_voxels)
        x, y, z = area.shape
        shape = x, y, z + 1  # with one empty slice on top, two are left at the end
        for stage, (stride, _, _) in zip(self.stages, STAGES, strict=True):
            if stride:
                (level, pairs), shape = stride.of(level, shape), stride.shape_after(shape)
            rows = stage(rows, pairs if stride else level.to_itself, level)
            yield Volume(rows, level)


def _no_points() -> NoReturn:
    raise ValueError("this backbone's layers lie on voxels, and can only be pooled")
