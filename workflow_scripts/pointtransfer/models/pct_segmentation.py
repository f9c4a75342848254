"""The Point Cloud Transformer's segmentation network, which keeps every point."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from pointtransfer.models.backbone import Backbone, Decoder, Features, Layer, LazyLayer
from pointtransfer.models.heads import dropout_by_width, leaky_classifier
from pointtransfer.models.pct import OffsetAttention, bound_keys
from pointtransfer.models.units import LEAKY, Chain, Unit, units
from pointtransfer.ops.groups import Stored


class SegmentationPCT(Backbone):
    full_layers = 7

    def __init__(self, width: float = 1.0) -> None:
        super().__init__(width)
        local = 4 * self.scaled(32)
        self.widths = (*[local] * 6, self.scaled(1024))
        attentions = [OffsetAttention(local) for _ in range(4)]
        self.trunk = nn.ModuleList([*units(3, local, local), *attentions])
        self.last = Unit(4 * local, self.widths[-1], LEAKY)

    def layers(self, points: Tensor) -> Iterator[Layer]:
        outputs = [points]
        for layer in self.trunk:
            outputs.append(layer(outputs[-1]))
            yield outputs[-1]
        joined = torch.cat(outputs[-4:], -1)
        yield LazyLayer(lambda: self.last(joined), lambda: self.last.pooled(Stored(joined)))

    def decoder(self, dropout: float = 0.0) -> Decoder:
        return _Decoder(self, dropout)

    def head(self, classes: int) -> nn.Module:
        return leaky_classifier(self, classes, dropout_by_width(self))

    def constrain(self) -> None:
        bound_keys(self)


class _Decoder(Decoder):
    """Joins the last layer with its maximum and its mean."""

    def __init__(self, encoder: Backbone, dropout: float) -> None:
        super().__init__()
        self.reads, self.width = (encoder.depth,), encoder.scaled(128)
        self.first, *rest = units(3 * encoder.widths[-1], *map(encoder.scaled, (512, 256, 128)))
        self.rest = Chain(nn.Dropout(dropout), *rest)

    def forward(self, features: Features) -> Tensor:
        rows, peaks = features.per_point[self.reads[0]], features.pooled[self.reads[0]]
        joined = self.first.joined(torch.cat([peaks, rows.mean(1)], -1), rows)
        return self.rest.lazy(joined).whole()
