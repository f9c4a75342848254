"""Point-MAE (Pang et al., 2022): hide most of a shape's patches, and draw them from the others."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from pointtransfer.models.backbone import Backbone, Features
from pointtransfer.models.patches import (
    Patching,
    blocks,
    centred,
    position_embedding,
    token_channels,
)
from pointtransfer.models.units import Linear
from pointtransfer.ops.neighbours import take
from pointtransfer.ops.sampling import interpolate
from pointtransfer.pretraining.losses import chamfer
from pointtransfer.pretraining.strategy import Source, Strategy
from pointtransfer.transforms import augment
from pointtransfer.transforms.batch import Batch

BLOCKS = 4


class MaskedAutoencoder(Strategy):
    """A backbone that does not take patches is shown the visible ones as one cloud."""

    def __init__(self, encoder: Backbone, source: Source) -> None:
        super().__init__(encoder, source)
        self.patching = Patching.of(encoder, source.points)
        hidden = max(1, int(self.magnitudes.masked * self.patching.patches))
        self.visible = self.patching.patches - hidden
        self.reads = (encoder.located_layers[-1],)
        channels, read = token_channels(encoder), encoder.widths[self.reads[0] - 1]
        if encoder.takes_patches:
            self.options = {"patches": self.visible}
        self.entry = nn.Identity() if encoder.takes_patches else Linear(read, channels)
        self.mask_token = nn.Parameter(0.02 * torch.randn(channels))
        self.position = position_embedding(encoder)
        self.blocks, self.norm = blocks(encoder, BLOCKS), nn.LayerNorm(channels)
        self.draw = Linear(channels, 3 * self.patching.size)

    def views(self, batch: Batch) -> Batch:
        """The visible patches, end to end. `clean` holds the hidden ones."""
        # Sampling starts from the first point, so a shuffle gives new patches.
        batch = augment.keep(batch, torch.rand_like(batch.points[..., 0]).argsort())
        by = self.magnitudes
        batch = augment.scale(batch, 1 / by.scaling, by.scaling, per_axis=True)
        batch = augment.translate(batch, by.shift)
        patches = self.patching.cut(batch.points)
        patches = take(patches, torch.rand_like(patches[..., 0], dtype=torch.float32).argsort())
        seen = augment.keep(batch, patches[:, : self.visible].flatten(1))
        return replace(seen, clean=take(batch.points, patches[:, self.visible :]))

    def outputs(self, features: Features) -> list[Tensor]:
        """A token for each visible patch."""
        rows, xyz = features.per_point[self.reads[0]], features.xyz[self.reads[0]]
        if self.options:
            return [rows]
        if xyz.shape[1] == features.points.shape[1]:
            return [rows.unflatten(1, (self.visible, -1)).amax(2)]
        return [interpolate(rows, xyz, features.points[:, :: 1 + self.patching.size])]

    def forward(self, outputs: list[Tensor], views: Batch) -> Tensor:
        assert views.clean is not None
        seen_centres, _ = centred(views.points.unflatten(1, (self.visible, -1)))
        hidden_centres, wanted = centred(views.clean)
        masks = self.mask_token.expand(*hidden_centres.shape[:2], -1)
        tokens = torch.cat([self.entry(outputs[0]), masks], 1)
        positions = self.position(torch.cat([seen_centres, hidden_centres], 1))
        for block in self.blocks:
            tokens = block(tokens + positions)
        drawn = self.draw(self.norm(tokens[:, self.visible :])).view_as(wanted)
        return chamfer(drawn.flatten(0, 1), wanted.flatten(0, 1))
