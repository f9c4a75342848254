"""SimCLR (Chen et al., 2020) on STRL's views, with its projector."""

from torch import Tensor

from pointtransfer.pretraining.losses import nt_xent
from pointtransfer.pretraining.strategy import Losses
from pointtransfer.pretraining.strl_base import OnStrlViews, measures
from pointtransfer.transforms.batch import Batch


class SimClr(OnStrlViews):
    def forward(self, outputs: list[Tensor], views: Batch) -> Losses:
        projections = self.project(*outputs)
        return nt_xent(projections), measures(outputs[0], projections)
