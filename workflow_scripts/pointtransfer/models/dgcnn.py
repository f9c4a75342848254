"""DGCNN (Wang et al., 2019). By default the six-layer part encoder, without a transform network."""

from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pointtransfer.models.backbone import Backbone, Decoder, Layer, LazyLayer
from pointtransfer.models.heads import JoinDecoder, leaky_classifier
from pointtransfer.models.public_names import PublicNames
from pointtransfer.models.units import LEAKY, Unit
from pointtransfer.ops.groups import Stored
from pointtransfer.ops.neighbours import nearest
from pointtransfer.ops.pooling import maximum


class Design(NamedTuple):
    blocks: tuple[tuple[int, int], ...] = ((64, 2), (64, 2), (64, 1))  # the width and units of each
    neighbours: int = 20
    pools_mean: bool = False  # beside the maximum, in the global feature
    for_scenes: bool = False  # STRL's decoder


class EdgeBlock(nn.Module):
    """One or two units on the edges to each point's nearest neighbours, then their maximum."""

    def __init__(self, inputs: int, outputs: int, units: int, neighbours: int) -> None:
        super().__init__()
        self.neighbours = neighbours
        self.first = Unit(2 * inputs, outputs, LEAKY)
        self.second = Unit(outputs, outputs, LEAKY) if units == 2 else None

    def layers(self, rows: Tensor) -> Iterator[Layer]:
        edges = self.first.edges(rows, nearest(rows, self.neighbours))
        clouds = rows.shape[:2]
        if self.second is None:
            yield edges.maximum().unflatten(0, clouds)
        else:
            yield LazyLayer(lambda: edges.maximum().unflatten(0, clouds))
            yield self.second.pooled(edges).unflatten(0, clouds)


class DGCNN(Backbone):
    def __init__(self, width: float = 1.0, design: Design = Design()) -> None:  # noqa: B008
        super().__init__(width)
        self.design, self.blocks, self.widths = design, nn.ModuleList(), ()
        inputs, joined = 3, 0
        for channels, units in design.blocks:
            outputs = self.scaled(channels)
            self.blocks.append(EdgeBlock(inputs, outputs, units, design.neighbours))
            self.widths += (outputs,) * units
            inputs, joined = outputs, joined + outputs
        self.widths += (self.scaled(1024),)
        self.last = Unit(joined, self.widths[-1], LEAKY)
        self.full_layers = self.depth

    @property
    def feature_width(self) -> int:
        return self.widths[-1] * (1 + self.design.pools_mean)

    def layers(self, points: Tensor) -> Iterator[Layer]:
        outputs = [points]
        for block in self.blocks:
            assert isinstance(block, EdgeBlock)
            for layer in block.layers(outputs[-1]):
                yield layer
            assert isinstance(layer, Tensor)
            outputs.append(layer)
        joined = torch.cat(outputs[1:], -1)
        peaks = None if self.design.pools_mean else lambda: self.last.pooled(Stored(joined))
        yield LazyLayer(lambda: self.last(joined), peaks)

    def pool(self, number: int, rows: Tensor) -> Tensor:
        if number == self.depth and self.design.pools_mean:
            return torch.cat([maximum(Stored(rows)), rows.mean(1)], -1)
        return super().pool(number, rows)

    def decoder(self, dropout: float = 0.0) -> Decoder:
        ends = tuple(accumulate(units for _, units in self.design.blocks))
        if not self.design.for_scenes:
            return JoinDecoder(self, ends, widths=(256, 256, 128), slope=LEAKY, dropout=dropout)
        decoder = JoinDecoder(self, ends, widths=(512, 256), slope=LEAKY)
        decoder.rest.append(nn.Dropout(dropout))
        decoder.logits_have_bias = False
        return decoder

    def head(self, classes: int) -> nn.Module:
        return leaky_classifier(self, classes)

    def public_names(self) -> PublicNames:
        aliases: dict[str, tuple[str, ...]] = {}
        units = [(name, one) for name, one in self.named_modules() if isinstance(one, Unit)]
        for n, (name, unit) in enumerate(units, start=1):
            aliases[f"{name}.linear.weight"] = (f"conv{n}.0.weight",)
            for key in unit.norm.state_dict():  # that code registers each batch norm twice
                aliases[f"{name}.norm.{key}"] = (f"conv{n}.1.{key}", f"bn{n}.{key}")
        return PublicNames(aliases, ("linear1", "bn6", "linear2", "bn7", "linear3"))


# STRL's variants (Huang et al., 2021).
_SHAPES = Design(blocks=((64, 1), (64, 1), (128, 1), (256, 1)), pools_mean=True)
for_shapes = partial(DGCNN, design=_SHAPES)
for_shapes_k40 = partial(DGCNN, design=_SHAPES._replace(neighbours=40))
for_scenes = partial(DGCNN, design=Design(for_scenes=True))
