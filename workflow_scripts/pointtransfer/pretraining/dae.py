"""Point-DAE (Zhang et al., 2022): recover a clean shape from a distorted one with holes."""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn

from pointtransfer.models.backbone import Backbone
from pointtransfer.models.units import Linear
from pointtransfer.ops.neighbours import take
from pointtransfer.pretraining.losses import chamfer
from pointtransfer.pretraining.strategy import Source, Strategy
from pointtransfer.transforms import augment, corrupt
from pointtransfer.transforms.batch import Batch


class DenoisingAutoencoder(Strategy):
    def __init__(self, encoder: Backbone, source: Source) -> None:
        super().__init__(encoder, source)
        # As many as always survive the holes.
        self.points = max(1, source.points - math.ceil(self.magnitudes.masked * source.points))
        hidden = encoder.scaled(1024)
        self.decoder = nn.Sequential(
            Linear(encoder.feature_width, hidden),
            nn.ReLU(),
            Linear(hidden, hidden),
            nn.ReLU(),
            Linear(hidden, 3 * self.points),
        )

    def views(self, batch: Batch) -> Batch:
        distorted = corrupt.distort(batch)
        masked = corrupt.holes(distorted.points, self.magnitudes.masked)
        seen = augment.keep(distorted, corrupt.survivors(masked, self.points))
        wanted = corrupt.survivors(torch.zeros_like(masked), self.points)
        return replace(seen, clean=take(batch.points, wanted))

    def forward(self, outputs: list[Tensor], views: Batch) -> Tensor:
        assert views.clean is not None
        rebuilt = self.decoder(*outputs).view_as(views.clean)
        return chamfer(rebuilt, views.clean)
