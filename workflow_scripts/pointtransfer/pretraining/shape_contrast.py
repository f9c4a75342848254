"""Shape contrast: find the other view of each shape in the batch, by SimCLR's loss."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pointtransfer.models.backbone import Backbone
from pointtransfer.models.units import Linear, Unit
from pointtransfer.pretraining.strategy import Source, Strategy, two_views
from pointtransfer.transforms.batch import Batch

TEMPERATURE = 0.1


class ShapeContrast(Strategy):
    def __init__(self, encoder: Backbone, source: Source) -> None:
        super().__init__(encoder, source)
        hidden = encoder.scaled(512)
        self.project = nn.Sequential(
            Unit(encoder.feature_width, hidden), Linear(hidden, encoder.scaled(256))
        )

    def views(self, batch: Batch) -> Batch:
        return two_views(batch, self.magnitudes)

    def forward(self, outputs: list[Tensor], views: Batch) -> Tensor:
        return nt_xent(self.project(*outputs))


def nt_xent(embeddings: Tensor) -> Tensor:
    """Each row must pick its partner, half a batch away, among all the other rows."""
    unit = functional.normalize(embeddings)
    rows = torch.arange(len(unit), device=unit.device)
    logits = (unit @ unit.T / TEMPERATURE).masked_fill(rows[:, None] == rows, -torch.inf)
    return functional.cross_entropy(logits, rows.roll(len(rows) // 2))
