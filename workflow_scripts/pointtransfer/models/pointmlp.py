"""PointMLP (Ma et al., 2022), the standard model."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from pointtransfer.models.backbone import Backbone, Coarse, Decoder, Layer
from pointtransfer.models.heads import classifier
from pointtransfer.models.resolutions import PropagationDecoder, halve
from pointtransfer.models.units import Unit
from pointtransfer.ops.linear import linear
from pointtransfer.ops.neighbours import take

NEIGHBOURS = 24


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(Unit(width, width), Unit(width, width, slope=1.0))

    def forward(self, rows: Tensor) -> Tensor:
        return (rows + self.branch(rows)).relu_()


class Stage(nn.Module):
    """Halves the points and doubles the channels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        wide = 2 * width
        self.scale = nn.Parameter(torch.ones(width))
        self.shift = nn.Parameter(torch.zeros(width))
        self.entry = Unit(wide, wide)
        self.local = nn.Sequential(Residual(wide), Residual(wide))
        self.mix = nn.Sequential(Residual(wide), Residual(wide))

    def forward(self, xyz: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        anchors, picks, neighbours = halve(xyz, NEIGHBOURS)
        centres = take(rows, picks)
        offsets = take(rows, neighbours) - centres[:, :, None]
        # Repeated points make this gain huge, so the map cannot be split as an edge block's is.
        gain = self.scale / (offsets.std((1, 2, 3), keepdim=True) + 1e-5)
        of_offset, of_centre = self.entry.linear.weight.chunk(2, 1)
        shared = linear(centres, of_centre, of_offset @ self.shift)
        entered = self.entry.finish(linear(offsets * gain, of_offset) + shared[:, :, None])
        pooled = self.local(entered).amax(2)
        return anchors, self.mix(pooled)


class PointMLP(Backbone):
    full_layers = 1

    def __init__(self, width: float = 1.0) -> None:
        super().__init__(width)
        self.widths = tuple(self.scaled(64) * 2**stage for stage in range(5))
        self.embed = Unit(3, self.widths[0])
        self.stages = nn.ModuleList(map(Stage, self.widths[:-1]))

    def layers(self, points: Tensor) -> Iterator[Layer | Coarse]:
        rows = self.embed(points)
        yield rows
        for stage in self.stages:
            points, rows = stage(points, rows)
            yield Coarse(points, rows)

    def decoder(self, dropout: float = 0.0) -> Decoder:
        steps = {4: (512, 512), 3: (256, 256), 2: (128, 128), 1: (128, 128)}
        return PropagationDecoder(self, 5, steps)

    def head(self, classes: int) -> nn.Module:
        first = Unit(self.widths[-1], self.hidden(512), bias=True)
        return classifier([first, Unit(self.hidden(512), self.hidden(256), bias=True)], classes)
