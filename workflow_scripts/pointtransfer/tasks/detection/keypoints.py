"""PV-RCNN's keypoints, which gather the raw points, every level of voxels and the map."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from pointtransfer.models.abstraction import SetAbstraction
from pointtransfer.models.lidar_backbone import LidarBackbone, Volume
from pointtransfer.models.lidar_voxels import Area
from pointtransfer.models.units import Chain, Linear, Unit, units
from pointtransfer.ops.boxes import inside
from pointtransfer.ops.neighbours import take
from pointtransfer.ops.sampling import farthest
from pointtransfer.tasks.detection.bev import VOXELS_A_CELL
from pointtransfer.tasks.detection.detector import Term
from pointtransfer.tasks.detection.residuals import focal
from pointtransfer.transforms.scene_batch import Scenes

# For the raw points, then each level: two radii, their groups' sizes, and the width of each.
SOURCES = (
    ((0.4, 0.8), (16, 16), 16),
    ((0.4, 0.8), (16, 16), 16),
    ((0.8, 1.2), (16, 32), 32),
    ((1.2, 2.4), (16, 32), 64),
    ((2.4, 4.8), (16, 32), 64),
)
MARGIN = 0.2  # added to a box's sizes; points in it are neither foreground nor background
_PADDED_TO = 512


class TwoRadii(nn.ModuleList):
    def __init__(self, radii: Sequence[float], ks: Sequence[int], inputs: int, width: int) -> None:
        super().__init__(
            SetAbstraction(radius, k, inputs, width, width, scales_offsets=False)
            for radius, k in zip(radii, ks, strict=True)
        )
        self.width = len(radii) * width

    def forward(self, xyz: Tensor, rows: Tensor, centres: Tensor) -> Tensor:
        return torch.cat([abstract(xyz, rows, centres) for abstract in self], 2)


class Keypoints(nn.Module):
    def __init__(self, encoder: LidarBackbone, map_width: int, area: Area, count: int) -> None:
        super().__init__()
        self.area, self.count, self.width = area, count, encoder.scaled(128)
        sources = [
            TwoRadii(radii, ks, inputs, encoder.scaled(width))
            for (radii, ks, width), inputs in zip(SOURCES, (1, *encoder.widths), strict=False)
        ]
        self.sources = nn.ModuleList(sources)
        joined, hidden = map_width + sum(source.width for source in sources), encoder.scaled(256)
        self.fuse = Unit(joined, self.width)
        self.foreground = nn.Sequential(Chain(*units(joined, hidden, hidden)), Linear(hidden, 1))

    def forward(
        self, clouds: list[Tensor], volumes: Sequence[Volume], stacked: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Where they lie, their weighted features, and their logits of being foreground."""
        xyz = torch.stack([self._picked(cloud[:, :3]) for cloud in clouds])
        sources = [_padded([c[:, :3] for c in clouds], [c[:, 3:] for c in clouds])]
        sources += [self._as_points(v, 2**n) for n, v in enumerate(volumes[: len(SOURCES) - 1])]
        parts = [gather(*source, xyz) for gather, source in zip(self.sources, sources, strict=True)]
        places = self.area.in_voxels(xyz)[..., :2] / VOXELS_A_CELL
        joined = torch.cat([bilinear(stacked, places), *parts], 2)
        logits = self.foreground(joined)
        return xyz, self.fuse(joined) * logits.sigmoid(), logits[..., 0]

    def _picked(self, xyz: Tensor) -> Tensor:
        """A cloud of too few points repeats them."""
        picks = farthest(xyz[None], min(self.count, len(xyz)))[0]
        return xyz[picks[torch.arange(self.count, device=xyz.device) % len(picks)]]

    def _as_points(self, volume: Volume, stride: int) -> tuple[Tensor, Tensor]:
        cloud, cells = volume.level.voxels[:, 0], volume.level.voxels[:, 1:]
        # A group takes the first in its ball. In the voxels' own order, those lie to one side.
        scrambled = (cells * cells.new_tensor([73_856_093, 19_349_663, 83_492_791])).sum(1) % 65_521
        order, sizes = (cloud * 65_521 + scrambled).argsort(stable=True), cloud.bincount().tolist()
        centres = self.area.in_metres((cells[order].to(volume.rows) + 0.5) * stride)
        return _padded(centres.split(sizes), volume.rows.index_select(0, order).split(sizes))


def foreground_loss(xyz: Tensor, logits: Tensor, scenes: Scenes) -> Term:
    def are_within(margin: float) -> Tensor:
        grown = np.array([0, 0, 0, margin, margin, margin, 0])
        pairs = zip(xyz.cpu().numpy(), scenes.truths(), strict=True)
        held = [inside(points, boxes.cpu().numpy() + grown).any(1) for points, (boxes, _) in pairs]
        return torch.from_numpy(np.stack(held)).to(xyz.device)

    is_foreground = are_within(0)
    losses = focal(logits, is_foreground) * (is_foreground | ~are_within(MARGIN))
    return Term(losses.sum(1), is_foreground.sum(1).to(losses))


def bilinear(cells: Tensor, places: Tensor) -> Tensor:
    """(batch, x, y, channels) at (batch, points, 2) fractional indices. Edges continue outward."""
    steps = places.new_tensor([[0, 0], [0, 1], [1, 0], [1, 1]])
    corners = places.floor()[:, :, None] + steps
    weights = (1 - (corners - places[:, :, None]).abs()).prod(3, keepdim=True)
    x, y = (corners[..., axis].long().clamp(0, cells.shape[axis + 1] - 1) for axis in (0, 1))
    return (take(cells.flatten(1, 2), x * cells.shape[2] + y) * weights).sum(2)


def _padded(xyz: Sequence[Tensor], rows: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """To one of few sizes, since the library of products keeps code for each size that it meets."""
    more = (0, 0, 0, -max(map(len, xyz)) % _PADDED_TO)
    places = functional.pad(pad_sequence([*xyz], True, torch.inf), more, value=torch.inf)
    return places, functional.pad(pad_sequence([*rows], True), more)
