"""PointNeXt-S (Qian et al., 2022), for classification and for segmentation."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from pointtransfer.models.abstraction import SetAbstraction
from pointtransfer.models.backbone import Backbone, Coarse, Decoder, Features, Layer, LazyLayer
from pointtransfer.models.heads import classifier, dropout_by_width
from pointtransfer.models.public_names import PublicNames, renamed
from pointtransfer.models.units import Chain, Linear, Unit, units
from pointtransfer.ops.groups import Stored
from pointtransfer.ops.neighbours import take
from pointtransfer.ops.sampling import farthest, interpolate

NEIGHBOURS, FEWEST_NEIGHBOURS = 32, 8
PUBLISHED_POINTS = 1024


class Stage(nn.Module):
    """Set abstraction with a shortcut from each centre. It doubles the channels."""

    def __init__(self, radius: float, width: int) -> None:
        super().__init__()
        self.group = SetAbstraction(radius, NEIGHBOURS, width, width, 2 * width)
        self.group.last.slope = 1.0  # the ReLU comes after the sum
        self.shortcut = Linear(width, 2 * width)

    def forward(self, xyz: Tensor, rows: Tensor, picks: Tensor, k: int) -> Tensor:
        pooled = self.group(xyz, rows, take(xyz, picks), k)
        return (pooled + self.shortcut(take(rows, picks))).relu()


class SegmentationPointNeXt(Backbone):
    """A linear stem, then four stages that each keep a quarter of the points."""

    full_layers = 1
    points_at_once = 4096
    stride = 4
    radii: Sequence[float] = (0.1, 0.2, 0.4, 0.8)

    def __init__(self, width: float = 1.0) -> None:
        super().__init__(width)
        self.widths = tuple(self.scaled(32) * 2**stage for stage in range(5))
        self.stem = Linear(3, self.widths[0])
        self.stages = nn.ModuleList(map(Stage, self.radii, self.widths))

    def layers(self, points: Tensor) -> Iterator[Layer | Coarse]:
        rows = self.stem(points)
        yield rows
        k, growth = self.grouping(points.shape[1])
        picks = farthest(points, max(1, points.shape[1] // self.stride))
        for stage in self.stages:
            # Stages read only offsets, which keep more digits near the origin.
            rows = stage((points - points[:, :1]) / growth, rows, picks, k)
            points = take(points, picks)
            yield Coarse(points, rows)
            # Farthest points of farthest points are the first of them, so one search serves all.
            first = torch.arange(max(1, points.shape[1] // self.stride), device=points.device)
            picks = first.expand(len(points), -1)

    def grouping(self, points: int) -> tuple[int, float]:
        """A group's size, and the factor on every radius.

        In a small cloud the published balls are nearly empty, so a narrow network takes fewer
        points from larger ones. From width 1 on, it is the published network on any cloud.
        """
        if self.width >= 1:
            return NEIGHBOURS, 1.0
        k = min(NEIGHBOURS, max(FEWEST_NEIGHBOURS, points // 16))
        return k, max(1.0, PUBLISHED_POINTS / points * k / NEIGHBOURS) ** 0.5

    def decoder(self, dropout: float = 0.0) -> Decoder:
        return _Decoder(self.widths[:5], self.depth, dropout * min(1, self.width))

    def head(self, classes: int) -> nn.Module:
        hidden = units(self.feature_width, self.hidden(512), self.hidden(256))
        return classifier(hidden, classes, dropout_by_width(self))

    def public_names(self) -> PublicNames:
        theirs = {"stem": "encoder.0.0.convs.0.0"}
        holders = {
            f"stages.{n}.group.{unit}": f"encoder.{n + 1}.0.convs.{place}"
            for n in range(4)
            for place, unit in enumerate(("first", "last"))
        } | {f"last.{place}": f"encoder.5.0.convs.{place}" for place in range(2)}
        for ours, holder in holders.items():
            theirs |= {f"{ours}.linear": f"{holder}.0", f"{ours}.norm": f"{holder}.1"}
        theirs |= {f"stages.{n}.shortcut": f"encoder.{n + 1}.0.skipconv.0" for n in range(4)}
        return PublicNames(renamed(self, theirs), ("prediction", "decoder", "head"))


class PointNeXt(SegmentationPointNeXt):
    """Its stages each keep half the points, and a last one reads all that are left."""

    stride = 2
    radii = tuple(0.15 * 1.5**stage for stage in range(4))

    def __init__(self, width: float = 1.0) -> None:
        super().__init__(width)
        wide = self.widths[-1]
        self.widths += (wide,)
        self.last = nn.ModuleList(units(3 + wide, wide, wide))

    def layers(self, points: Tensor) -> Iterator[Layer | Coarse]:
        for layer in super().layers(points):
            yield layer
        assert isinstance(layer, Coarse) and isinstance(layer.layer, Tensor)
        first, second = self.last
        assert isinstance(first, Unit) and isinstance(second, Unit)
        hidden = first.lazy(Stored(torch.cat([layer.xyz, layer.layer], -1)))
        last = LazyLayer(lambda: second.lazy(hidden).whole(), lambda: second.pooled(hidden))
        yield Coarse(layer.xyz, last)


class _Decoder(Decoder):
    """Carries the last layer back to every point, through the finer stages and the stem."""

    def __init__(self, widths: Sequence[int], last_layer: int, dropout: float) -> None:
        super().__init__()
        self.reads, self.width = (last_layer, 4, 3, 2, 1), widths[0]
        self.steps = nn.ModuleList(
            Chain(*units(3 * fine, fine, fine)) for fine in reversed(widths[:-1])
        )
        self.last = Chain(*units(self.width, self.width), nn.Dropout(dropout))

    def forward(self, features: Features) -> Tensor:
        rows = features.per_point[self.reads[0]]
        for coarse, fine, step in zip(self.reads, self.reads[1:], self.steps, strict=False):
            spread = interpolate(rows, features.xyz[coarse], features.xyz[fine], power=1)
            rows = step(torch.cat([features.per_point[fine], spread], -1))
        return self.last(rows)
