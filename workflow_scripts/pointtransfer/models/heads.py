"""Heads and decoders that several backbones share."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pointtransfer.models.backbone import Backbone, Decoder, Features
from pointtransfer.models.units import LEAKY, Chain, Linear, Unit, units
from pointtransfer.ops.sampling import interpolate

DROPOUT = 0.5


def dropout_by_width(encoder: Backbone) -> float:
    """For a classifier. A narrow network underfits, and the full dropout only slows it down."""
    return DROPOUT * min(1, encoder.width)


def classifier(hidden: Sequence[Unit], classes: int, dropout: float = DROPOUT) -> nn.Sequential:
    """From (batch, features) to (batch, classes), with dropout after each hidden unit."""
    layers = [layer for unit in hidden for layer in (unit, nn.Dropout(dropout))]
    return nn.Sequential(*layers, Linear(hidden[-1].linear.out_features, classes))


def leaky_classifier(encoder: Backbone, classes: int, dropout: float = DROPOUT) -> nn.Sequential:
    first = Unit(encoder.feature_width, encoder.hidden(512), LEAKY)
    second = Unit(encoder.hidden(512), encoder.hidden(256), LEAKY, bias=True)
    return classifier([first, second], classes, dropout)


class JoinDecoder(Decoder):
    """Joins the global feature to some layers' per-point outputs, then applies units."""

    def __init__(
        self,
        encoder: Backbone,
        reads: tuple[int, ...],
        widths: Sequence[int],
        slope: float,
        dropout: float = 0.0,
        more_inputs: int = 0,
    ) -> None:
        super().__init__()
        self.reads, self.width = reads, encoder.scaled(widths[-1])
        self.last_layer = encoder.depth
        joined = encoder.feature_width + sum(encoder.widths[number - 1] for number in reads)
        self.first, *rest = units(joined + more_inputs, *map(encoder.scaled, widths), slope=slope)
        self.rest = Chain(*(part for unit in rest for part in (nn.Dropout(dropout), unit)))

    def per_point(self, features: Features) -> list[Tensor]:
        return [features.per_point[number] for number in self.reads]

    def forward(self, features: Features) -> Tensor:
        per_point = torch.cat(self.per_point(features), -1)
        return self.rest.lazy(
            self.first.joined(features.pooled[self.last_layer], per_point)
        ).whole()


class SpreadDecoder(JoinDecoder):
    """Fits any backbone: it also joins the coordinates, and spreads layers on fewer points."""

    def __init__(
        self, encoder: Backbone, reads: tuple[int, ...], widths: Sequence[int], dropout: float = 0.0
    ) -> None:
        coarse = [number for number in reads if number > encoder.full_layers]
        super().__init__(encoder, reads, widths, 0.0, dropout, more_inputs=3 + 3 * len(coarse))
        self.coarse = coarse

    def per_point(self, features: Features) -> list[Tensor]:
        return [features.points] + [
            spread(features, number) if number in self.coarse else features.per_point[number]
            for number in self.reads
        ]


def spread(features: Features, layer: int) -> Tensor:
    """The layer at every point, and three more channels: that point's offset from its sources."""
    rows, xyz = features.per_point[layer], features.xyz[layer]
    both = interpolate(torch.cat([rows, xyz], -1), xyz, features.points)
    return torch.cat([both[..., :-3], features.points - both[..., -3:]], -1)
