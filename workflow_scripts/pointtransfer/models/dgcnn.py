"""DGCNN (Wang et al., 2019): the six-layer part encoder, without its transform network."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from pointtransfer.models.backbone import Backbone, Decoder, Deferred, Layer
from pointtransfer.models.heads import JoinDecoder, leaky_classifier
from pointtransfer.models.units import LEAKY, Unit
from pointtransfer.ops.groups import Stored
from pointtransfer.ops.neighbours import nearest

NEIGHBOURS = 20


class EdgeBlock(nn.Module):
    """One or two units on the edges to each point's nearest neighbours, then their maximum."""

    def __init__(self, inputs: int, outputs: int, two_units: bool) -> None:
        super().__init__()
        self.first = Unit(2 * inputs, outputs, LEAKY)
        self.second = Unit(outputs, outputs, LEAKY) if two_units else None

    def layers(self, rows: Tensor) -> Iterator[Layer]:
        edges = self.first.edges(rows, nearest(rows, NEIGHBOURS))
        clouds = rows.shape[:2]
        if self.second is None:
            yield edges.maximum().unflatten(0, clouds)
        else:
            yield Deferred(lambda: edges.maximum().unflatten(0, clouds))
            yield self.second.pooled(edges).unflatten(0, clouds)


class DGCNN(Backbone):
    full_layers = 6

    def __init__(self, width: float = 1.0) -> None:
        super().__init__(width)
        local, wide = self.scaled(64), self.scaled(1024)
        self.widths = (*[local] * 5, wide)
        self.blocks = nn.ModuleList(
            [
                EdgeBlock(3, local, two_units=True),
                EdgeBlock(local, local, two_units=True),
                EdgeBlock(local, local, two_units=False),
            ]
        )
        self.last = Unit(3 * local, wide, LEAKY)

    def layers(self, points: Tensor) -> Iterator[Layer]:
        outputs = [points]
        for block in self.blocks:
            assert isinstance(block, EdgeBlock)
            for layer in block.layers(outputs[-1]):
                yield layer
            assert isinstance(layer, Tensor)
            outputs.append(layer)
        joined = torch.cat(outputs[1:], -1)
        yield Deferred(lambda: self.last(joined), lambda: self.last.pooled(Stored(joined)))

    def decoder(self, dropout: float = 0.0) -> Decoder:
        return JoinDecoder(self, (2, 4, 5), widths=(256, 256, 128), slope=LEAKY, dropout=dropout)

    def head(self, classes: int) -> nn.Module:
        return leaky_classifier(self, classes)
