"""Set abstraction (Qi et al., 2017): a small PointNet on the points around each centre."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pointtransfer.models.units import Chain, units
from pointtransfer.ops.edges import Edges
from pointtransfer.ops.linear import linear
from pointtransfer.ops.neighbours import end_to_end, within


class SetAbstraction(nn.Module):
    """Units on (offset, features) of the first `k` points within `radius`, then their maximum.

    A centre with no point near it reads zeros.
    """

    def __init__(
        self, radius: float, k: int, inputs: int, *widths: int, scales_offsets: bool = True
    ) -> None:
        super().__init__()
        self.radius, self.k, self.width = radius, k, widths[-1]
        self.unit_length = radius if scales_offsets else 1.0
        first, *between, last = units(3 + inputs, *widths)
        self.first, self.between, self.last = first, Chain(*between), last

    def forward(self, xyz: Tensor, rows: Tensor | None, centres: Tensor, k: int = 0) -> Tensor:
        """From (batch, points, ...) to (batch, centres, width). Points at infinity are padding.

        `k` stands in for its own size of a group.
        """
        found = within(xyz.detach(), self.radius, k or self.k, centres.detach())
        is_empty = found[..., :1] < 0
        places = (xyz / self.unit_length).nan_to_num(posinf=0)
        weight = self.first.linear.weight
        far = linear(places if rows is None else torch.cat([places, rows], 2), weight)
        near = linear(centres * ~is_empty / -self.unit_length, weight[:, :3])
        # Empty groups point at a row of zeros ahead of the others.
        far = functional.pad(far.flatten(0, 1), (0, 0, 1, 0))
        index = (end_to_end(found, xyz.shape[1]) + 1) * ~is_empty
        edges = self.first.finish(Edges(far, near.flatten(0, 1), index.flatten(0, 1)))
        return self.last.pooled(self.between.lazy(edges)).unflatten(0, centres.shape[:2])
