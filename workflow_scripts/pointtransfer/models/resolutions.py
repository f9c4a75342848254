"""What the backbones that thin out a cloud share: grouping it, and decoding back to every point."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from pointtransfer.models.backbone import Backbone, Decoder, Features
from pointtransfer.models.units import Chain, units
from pointtransfer.ops.neighbours import nearest, take
from pointtransfer.ops.sampling import farthest, interpolate


def halve(xyz: Tensor, k: int) -> tuple[Tensor, Tensor, Tensor]:
    """Half the points as anchors: their coordinates, their indices and their k neighbours."""
    picks = farthest(xyz, max(1, xyz.shape[1] // 2))
    anchors = take(xyz, picks)
    return anchors, picks, nearest(xyz, k, queries=anchors)


class PropagationDecoder(Decoder):
    """Carries layer `start` to ever finer layers. Each step joins that layer and applies units."""

    def __init__(self, encoder: Backbone, start: int, steps: Mapping[int, Sequence[int]]) -> None:
        super().__init__()
        self.reads, self.width = (start, *steps), encoder.widths[start - 1]
        self.steps = nn.ModuleList()
        for number, widths in steps.items():
            joined = self.width + encoder.widths[number - 1]
            self.steps.append(Chain(*units(joined, *map(encoder.scaled, widths))))
            self.width = encoder.scaled(widths[-1])

    def forward(self, features: Features) -> Tensor:
        rows = features.per_point[self.reads[0]]
        for coarse, fine, step in zip(self.reads, self.reads[1:], self.steps, strict=False):
            spread = interpolate(rows, features.xyz[coarse], features.xyz[fine])
            rows = step(torch.cat([spread, features.per_point[fine]], -1))
        return rows
