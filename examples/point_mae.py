"""A backbone and a strategy that work together, as plugins. point_mae.yaml runs them.

They are a sketch of Point-MAE. The published method is built in, as `point_vit` and `mae`.
"""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor, nn

from pointtransfer.extend import (
    Backbone,
    Batch,
    Coarse,
    Features,
    Source,
    Strategy,
    Unit,
    chamfer,
    farthest,
    keep,
    nearest,
    posed,
    take,
)


def transformer(channels: int, blocks: int) -> nn.ModuleList:
    layer = {"dropout": 0, "batch_first": True, "norm_first": True}
    return nn.ModuleList(
        nn.TransformerEncoderLayer(channels, 6, 4 * channels, **layer) for _ in range(blocks)
    )


class PatchTransformer(Backbone):
    """Layer 1 has a token for each patch, and each block is one more layer."""

    full_layers = 0  # no layer keeps every point

    def __init__(self, width: float, blocks: int = 4, patches: int = 32, patch_points: int = 16):
        super().__init__(width)
        self.patches, self.patch_points = patches, patch_points
        channels = 6 * self.scaled(64)
        self.widths = (channels,) * (1 + blocks)
        self.embed = nn.Sequential(Unit(3, channels), Unit(channels, channels))
        self.position = Unit(3, channels)
        self.blocks = transformer(channels, blocks)

    def cut(self, points: Tensor) -> Tensor:
        """The (batch, patches, patch_points) indices of the points around well-spread centres."""
        centres = take(points, farthest(points, self.patches))
        return nearest(points, self.patch_points, centres)

    def layers(self, points: Tensor, already_cut: bool = False) -> Iterator[Coarse]:
        if already_cut:
            patches = points.unflatten(1, (-1, self.patch_points))
        else:
            patches = take(points, self.cut(points))
        centres = patches.mean(2)
        tokens = self.embed(patches - centres[:, :, None]).amax(2) + self.position(centres)
        yield Coarse(centres, tokens)
        for block in self.blocks:
            tokens = block(tokens)
            yield Coarse(centres, tokens)


class MaskedPatches(Strategy):
    """Hides most of a PatchTransformer's patches, and draws each from the others and its centre."""

    def __init__(
        self, encoder: PatchTransformer, source: Source, hidden_share: float = 0.6, blocks: int = 2
    ):
        super().__init__(encoder, source)
        self.cut, self.hidden = encoder.cut, int(hidden_share * encoder.patches)
        self.reads = (encoder.depth,)
        self.options = {"already_cut": True}  # passed on to the backbone's `layers`
        channels = encoder.feature_width
        self.position = Unit(3, channels)
        self.blocks = nn.Sequential(*transformer(channels, blocks))
        self.draw = nn.Linear(channels, 3 * encoder.patch_points)

    def views(self, batch: Batch) -> Batch:
        batch = posed(batch, self.magnitudes)
        patches = self.cut(batch.points)
        patches = take(patches, torch.rand_like(patches[..., 0], dtype=torch.float).argsort())
        seen = keep(batch, patches[:, self.hidden :].flatten(1))
        return replace(seen, clean=take(batch.points, patches[:, : self.hidden]))

    def outputs(self, features: Features) -> list[Tensor]:
        return [features.per_point[self.last_layer]]

    def forward(self, outputs: list[Tensor], views: Batch) -> Tensor:
        centres = views.clean.mean(2)
        tokens = self.blocks(torch.cat([self.position(centres), outputs[0]], 1))
        drawn = self.draw(tokens[:, : self.hidden]).view_as(views.clean)
        return chamfer(drawn.flatten(0, 1), (views.clean - centres[:, :, None]).flatten(0, 1))
