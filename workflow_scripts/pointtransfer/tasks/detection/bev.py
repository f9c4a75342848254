"""PV-RCNN's dense network on the scene from above. Maps are (batch, x, y, channels)."""

import torch
from torch import Tensor, nn

from pointtransfer.models.lidar_backbone import EPSILON, LAST_SLICES, LidarBackbone, Volume
from pointtransfer.models.lidar_voxels import Area
from pointtransfer.models.units import BatchNorm
from pointtransfer.ops import precision

VOXELS_A_CELL = 8
DEPTH = 6


class MapUnit(nn.Module):
    def __init__(self, convolution: nn.Conv2d | nn.ConvTranspose2d) -> None:
        super().__init__()
        self.convolution, self.norm = convolution, BatchNorm(convolution.out_channels, EPSILON)

    def forward(self, cells: Tensor) -> Tensor:
        is_mixed = precision.of_products(self.convolution.weight.flatten(1)) == torch.bfloat16
        with torch.autocast(cells.device.type, torch.bfloat16, enabled=is_mixed):
            mapped = self.convolution(cells.permute(0, 3, 1, 2))
        return self.norm.activate(mapped.permute(0, 2, 3, 1).to(cells.dtype))


class BevNetwork(nn.Module):
    def __init__(self, encoder: LidarBackbone) -> None:
        super().__init__()
        narrow, wide = encoder.scaled(128), encoder.scaled(256)
        self.inputs, self.width = LAST_SLICES * encoder.feature_width, 2 * wide
        self.fine, self.coarse = _block(self.inputs, narrow, 1), _block(narrow, wide, 2)
        self.from_fine = MapUnit(nn.ConvTranspose2d(narrow, wide, 1, 1, bias=False))
        self.from_coarse = MapUnit(nn.ConvTranspose2d(wide, wide, 2, 2, bias=False))

    def forward(self, stacked: Tensor) -> Tensor:
        fine = self.fine(stacked)
        return torch.cat([self.from_fine(fine), self.from_coarse(self.coarse(fine))], 3)


def map_shape(area: Area) -> tuple[int, int]:
    return area.shape[0] // VOXELS_A_CELL, area.shape[1] // VOXELS_A_CELL


def stack_slices(last: Volume, clouds: int, area: Area) -> Tensor:
    """The sparse volume as a (batch, x, y, slices * channels) map."""
    dense = last.rows.new_zeros(clouds, *map_shape(area), LAST_SLICES, last.rows.shape[1])
    return dense.index_put_(last.level.voxels.unbind(1), last.rows).flatten(3)


def _block(inputs: int, width: int, stride: int) -> nn.Sequential:
    steps = [(inputs, stride), *[(width, 1)] * (DEPTH - 1)]
    return nn.Sequential(*(MapUnit(nn.Conv2d(n, width, 3, s, 1, bias=False)) for n, s in steps))
