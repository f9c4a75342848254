"""VoteNet's backbone: a PointNet++ (Qi et al., 2019). Its radii are in metres."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from pointtransfer.models.abstraction import SetAbstraction
from pointtransfer.models.backbone import Backbone, Coarse
from pointtransfer.models.units import Chain, units
from pointtransfer.ops.neighbours import take
from pointtransfer.ops.sampling import farthest, interpolate

MOST_CENTRES = 2048
POINTS_A_CENTRE = 4  # in a cloud too small for that many
# The radius, the group's size and the units' widths.
STAGES = (
    (0.2, 64, (64, 64, 128)),
    (0.4, 32, (128, 128, 256)),
    (0.8, 16, (128, 128, 256)),
    (1.2, 16, (128, 128, 256)),
)


class PointNet2(Backbone):
    """Four stages that each halve the centres, then two steps back to the second's: the seeds."""

    full_layers = 0

    def __init__(self, width: float = 1.0) -> None:
        super().__init__(width)
        wide = self.scaled(256)
        self.widths = (self.scaled(128), *[wide] * 5)
        self.stages = nn.ModuleList(
            SetAbstraction(radius, k, inputs, *map(self.scaled, widths))
            for (radius, k, widths), inputs in zip(STAGES, (0, *self.widths), strict=False)
        )
        self.returns = nn.ModuleList(Chain(*units(2 * wide, wide, wide)) for _ in range(2))

    def layers(self, points: Tensor) -> Iterator[Coarse]:
        count = min(MOST_CENTRES, points.shape[1] // POINTS_A_CENTRE)
        # Farthest points of farthest points are the first of them, so one search serves all.
        ordered = take(points, farthest(points, max(1, count)))
        xyz, rows, passed = points, None, []
        for number, stage in enumerate(self.stages):
            centres = ordered[:, : max(1, count >> number)]
            xyz, rows = centres, stage(xyz, rows, centres)
            passed.append((xyz, rows))
            yield Coarse(xyz, rows)
        xyz, coarse = passed[3]
        for step, (fine, own) in zip(self.returns, (passed[2], passed[1]), strict=True):
            xyz, coarse = fine, step(torch.cat([interpolate(coarse, xyz, fine, power=1), own], 2))
            yield Coarse(xyz, coarse)
