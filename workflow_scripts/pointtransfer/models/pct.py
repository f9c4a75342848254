"""The Point Cloud Transformer's classification encoder (Guo et al., 2021)."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from pointtransfer.models.backbone import Backbone, Coarse, Decoder, Layer, LazyLayer
from pointtransfer.models.heads import leaky_classifier
from pointtransfer.models.resolutions import PropagationDecoder, halve
from pointtransfer.models.units import LEAKY, Chain, Linear, Unit, units
from pointtransfer.ops import precision
from pointtransfer.ops.groups import Stored

NEIGHBOURS = 32


class Down(nn.Module):
    """Halves the points and doubles the channels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = units(*[2 * width] * 3)

    def forward(self, xyz: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        anchors, picks, neighbours = halve(xyz, NEIGHBOURS)
        edges = self.first.edges(rows, neighbours, picks)
        return anchors, self.second.pooled(edges).unflatten(0, picks.shape)


class OffsetAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.key = Linear(width, width // 4, bias=False)  # the queries too
        self.value = Linear(width, width)
        self.out = Unit(width, width, bias=True)

    def forward(self, rows: Tensor) -> Tensor:
        keys = self.key(rows)
        weights = (keys @ keys.mT).softmax(-1)
        values = self.value(rows)
        dtype = precision.of_products(self.value.weight)
        attended = weights.mT.to(dtype) @ values.to(dtype) / (weights.sum(1)[..., None] + 1e-9)
        return rows + self.out(rows - attended)


class PCT(Backbone):
    full_layers = 2
    points_at_once = 4096

    def __init__(self, width: float = 1.0) -> None:
        super().__init__(width)
        base = self.scaled(64)
        wide = 4 * base
        self.widths = (base, base, 2 * base, *[wide] * 6, self.scaled(1024))
        self.embed = nn.ModuleList(units(3, base, base))
        self.downs = nn.ModuleList([Down(base), Down(2 * base)])
        self.entry = Chain(*units(wide, wide, wide))
        self.attentions = nn.ModuleList(OffsetAttention(wide) for _ in range(4))
        self.last = Unit(5 * wide, self.widths[-1], LEAKY)

    def layers(self, points: Tensor) -> Iterator[Layer | Coarse]:
        local = points
        for unit in self.embed:
            local = unit(local)
            yield local
        for down in self.downs:
            points, local = down(points, local)
            yield Coarse(points, local)
        outputs = [self.entry(local)]
        yield Coarse(points, outputs[0])
        for attention in self.attentions:
            outputs.append(attention(outputs[-1]))
            yield Coarse(points, outputs[-1])
        joined = torch.cat([*outputs[1:], local], -1)
        last = LazyLayer(lambda: self.last(joined), lambda: self.last.pooled(Stored(joined)))
        yield Coarse(points, last)

    def decoder(self, dropout: float = 0.0) -> Decoder:
        return PropagationDecoder(self, 10, {3: (256, 256), 2: (128, 128)})

    def head(self, classes: int) -> nn.Module:
        return leaky_classifier(self, classes)
