"""MinkowskiNet's SR-UNet, or Res16UNet34C (Choy et al., 2019; Xie et al., 2020)."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pointtransfer.models.backbone import Backbone, Decoder, Features, Layer, LazyLayer
from pointtransfer.models.heads import classifier
from pointtransfer.models.units import BatchNorm, sparse_weight, units
from pointtransfer.ops import sparse
from pointtransfer.ops.linear import linear
from pointtransfer.ops.sparse import Level
from pointtransfer.ops.voxels import quantise

VOXEL = 0.1
RELU, IDENTITY = 0.0, 1.0  # as slopes


class Voxelised(NamedTuple):
    """A layer's output on the voxels of a batch."""

    rows: Tensor
    level: Level
    holder: Tensor  # (batch, points): the row of each point's voxel

    def per_point(self) -> Tensor:
        return self.rows.index_select(0, self.holder.flatten()).unflatten(0, self.holder.shape)

    def pooled(self) -> Tensor:
        return self.level.maximum(self.rows, len(self.holder))

    def layer(self) -> Layer:
        return LazyLayer(self.per_point, self.pooled, self)


def voxelise(points: Tensor, size: float = VOXEL) -> Voxelised:
    """The network's input: each voxel's mean colour, or ones where there are no colours."""
    level = Level(quantise(points[..., :3], size))
    rows = points.new_ones(len(level), 3)
    if points.shape[2] > 3:
        sums = torch.zeros_like(rows).index_add(0, level.holder, points[..., 3:].flatten(0, 1))
        rows = sums / level.holder.bincount()[:, None]
    return Voxelised(rows, level, level.holder.view(points.shape[:2]))


def _pointwise(rows: Tensor, weight: Tensor, level: Level) -> Tensor:
    return linear(rows, weight[0].T)


Convolution = Callable[[Tensor, Tensor, Level], Tensor]
OFFSETS: dict[Convolution, int] = {sparse.convolve: 27, sparse.down: 8, sparse.up: 8, _pointwise: 1}


class SparseUnit(nn.Module):
    """Convolution without bias, batch norm, activation."""

    def __init__(self, kind: Convolution, inputs: int, outputs: int, slope: float = RELU) -> None:
        super().__init__()
        self.kind, self.slope = kind, slope
        self.weight = sparse_weight(OFFSETS[kind], inputs, outputs)
        self.norm = BatchNorm(outputs)

    def forward(self, rows: Tensor, level: Level, skip: Tensor | None = None) -> Tensor:
        return self.norm.activate(self.kind(rows, self.weight, level), self.slope, skip)


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, projects: bool) -> None:
        super().__init__()
        self.first = SparseUnit(sparse.convolve, inputs, outputs)
        self.second = SparseUnit(sparse.convolve, outputs, outputs)
        self.shortcut = SparseUnit(_pointwise, inputs, outputs, IDENTITY) if projects else None

    def forward(self, rows: Tensor, level: Level) -> Tensor:
        branch = self.first(rows, level)
        return self.second(branch, level, self.shortcut(rows, level) if self.shortcut else rows)


class Blocks(nn.ModuleList):
    def __init__(self, inputs: int, outputs: int, count: int) -> None:
        super().__init__([Block(inputs, outputs, inputs != outputs)])
        self.extend(Block(outputs, outputs, False) for _ in range(count - 1))

    def forward(self, rows: Tensor, level: Level) -> Tensor:
        for block in self:
            rows = block(rows, level)
        return rows


class Down(nn.Module):
    def __init__(self, inputs: int, outputs: int, blocks: int) -> None:
        super().__init__()
        self.entry = SparseUnit(sparse.down, inputs, inputs)
        self.blocks = Blocks(inputs, outputs, blocks)

    def forward(self, fine: Voxelised) -> Voxelised:
        level = fine.level.coarser
        rows = self.blocks(self.entry(fine.rows, fine.level), level)
        return Voxelised(rows, level, level.holder.take(fine.holder))


class Up(nn.Module):
    def __init__(self, inputs: int, joined: int, outputs: int) -> None:
        super().__init__()
        self.entry = SparseUnit(sparse.up, inputs, outputs)
        self.blocks = Blocks(outputs + joined, outputs, 2)

    def forward(self, coarse: Voxelised, fine: Voxelised) -> Voxelised:
        joined = torch.cat([self.entry(coarse.rows, fine.level), fine.rows], 1)
        return fine._replace(rows=self.blocks(joined, fine.level))


class SparseDecoder(Decoder):
    reads = ()  # it takes the layers on their voxels, not per point

    def __init__(self, encoder: Backbone) -> None:
        super().__init__()
        widths = [encoder.widths[-1], *map(encoder.scaled, (256, 128, 96, 96))]
        self.width = widths[-1]
        self.ups = nn.ModuleList(map(Up, widths, encoder.widths[-2::-1], widths[1:]))

    def forward(self, features: Features) -> Tensor:
        layer, *finer = reversed(features.sparse.values())
        for up, fine in zip(self.ups, finer, strict=True):
            layer = up(layer, fine)
        return layer.per_point()


class SRUNet(Backbone):
    """Also takes (batch, points, 6), with three input features, such as colours, after xyz."""

    full_layers = 5
    columns = (3, 6)
    voxel: float = VOXEL

    def __init__(self, width: float = 1.0) -> None:
        super().__init__(width)
        self.widths = tuple(map(self.scaled, (32, 32, 64, 128, 256)))
        self.stem = SparseUnit(sparse.convolve, 3, self.widths[0])
        self.downs = nn.ModuleList(map(Down, self.widths, self.widths[1:], (2, 3, 4, 6)))

    def layers(self, points: Tensor) -> Iterator[Layer]:
        current = voxelise(points, self.voxel)
        current = current._replace(rows=self.stem(current.rows, current.level))
        yield current.layer()
        for down in self.downs:
            current = down(current)
            yield current.layer()

    def decoder(self, dropout: float = 0.0) -> Decoder:
        return SparseDecoder(self)

    def head(self, classes: int) -> nn.Module:
        return classifier(units(self.widths[-1], self.hidden(512), self.hidden(256)), classes)

    @property
    def contrast_channels(self) -> int:
        return max(16, self.scaled(32))

    def sites(self, features: Features) -> Tensor:
        return features.sparse[1].holder
