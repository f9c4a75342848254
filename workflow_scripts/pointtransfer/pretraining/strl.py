"""STRL (Huang et al., 2021): BYOL on spatial and temporal views."""

import copy
import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from pointtransfer.models.backbone import Backbone
from pointtransfer.ops.sharing import shared
from pointtransfer.pretraining.strategy import Losses, Source
from pointtransfer.pretraining.strl_base import OnStrlViews, measures, mlp
from pointtransfer.transforms.batch import Batch

FIRST_SHARE = 0.004  # that the target takes from the online network at each step


class Strl(OnStrlViews):
    """From one view, predict what a slowly moving copy of the network makes of the other."""

    def __init__(self, encoder: Backbone, source: Source) -> None:
        super().__init__(encoder, source)
        self.predict = mlp(encoder, self.channels)
        self.target = copy.deepcopy(nn.ModuleList([encoder, self.project])).requires_grad_(False)

    def forward(self, outputs: list[Tensor], views: Batch) -> Losses:
        encode, project = self.target
        with torch.no_grad():
            targets = project(*shared(lambda points: [encode(points)], views.points))
        projections = self.project(*outputs)
        return byol_loss(self.predict(projections), targets), measures(outputs[0], projections)

    @torch.no_grad()
    def after_step(self, encoder: Backbone, done: float) -> None:
        online = nn.ModuleList([encoder, self.project])
        share = FIRST_SHARE * (1 + math.cos(math.pi * done)) / 2
        torch._foreach_lerp_(_averaged(self.target), _averaged(online), share)


def _averaged(network: nn.Module) -> list[Tensor]:
    """Not the counters that PyTorch's own batch norm keeps."""
    return [t for t in (*network.parameters(), *network.buffers()) if t.is_floating_point()]


def byol_loss(predictions: Tensor, targets: Tensor) -> Tensor:
    """Each row predicts the target half a batch away. Both directions are summed."""
    cosines = functional.cosine_similarity(predictions, targets.roll(len(targets) // 2, 0))
    return 2 * (2 - 2 * cosines).mean()
