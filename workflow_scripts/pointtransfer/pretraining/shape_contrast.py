"""Shape contrast: find the other view of each shape in the batch, by SimCLR's loss."""

from torch import Tensor, nn

from pointtransfer.models.backbone import Backbone
from pointtransfer.models.units import Linear, Unit
from pointtransfer.pretraining.losses import nt_xent
from pointtransfer.pretraining.strategy import Source, Strategy, two_views
from pointtransfer.transforms.batch import Batch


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
