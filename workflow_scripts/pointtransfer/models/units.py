"""The unit that the networks are made of: shared linear map, batch norm, activation."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from pointtransfer.ops.edges import Edges
from pointtransfer.ops.linear import linear
from pointtransfer.ops.neighbours import end_to_end, take
from pointtransfer.ops.normalisation import Moments, activate, moments
from pointtransfer.ops.pooling import Groups, pool_linear
from pointtransfer.ops.sharing import over_all_shares

LEAKY = 0.2
MOMENTUM = 0.1
EPSILON = 1e-5


class Linear(nn.Linear):
    def forward(self, rows: Tensor) -> Tensor:
        return linear(rows, self.weight, self.bias)


class BatchNorm(nn.Module):
    """Every batch statistic of every network passes through here."""

    running_mean: Tensor
    running_var: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.momentum = MOMENTUM
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))
        self.register_buffer("running_mean", torch.zeros(width))
        self.register_buffer("running_var", torch.ones(width))

    def forward(self, batch: Moments | None) -> tuple[Tensor, Tensor]:
        """The scale and shift that normalise by the batch's statistics, or by the running ones."""
        mean, variance = self.running_mean, self.running_var
        if batch is not None:
            rows, mean, variance = over_all_shares(batch)
            if rows < 2:
                raise ValueError("batch norm needs more than one row in training")
            self.running_mean.lerp_(mean.detach(), self.momentum)
            self.running_var.lerp_(variance.detach() * (rows / (rows - 1)), self.momentum)
        scale = self.weight * (variance + EPSILON).rsqrt()
        return scale, self.bias - mean * scale


class Unit(nn.Module):
    """One function of channels-last rows, with a cheaper route for each way it is used."""

    def __init__(self, inputs: int, outputs: int, slope: float = 0.0, bias: bool = False) -> None:
        super().__init__()
        self.linear = Linear(inputs, outputs, bias=bias)
        self.norm = BatchNorm(outputs)
        self.slope = slope

    def forward(self, rows: Tensor) -> Tensor:
        return self.finish(self.linear(rows))

    def joined(self, per_cloud: Tensor, per_point: Tensor) -> Tensor:
        """The unit on each point's (per_cloud, per_point); the first part is mapped once."""
        shared, own = self.linear.weight.split([per_cloud.shape[-1], per_point.shape[-1]], 1)
        shift = linear(per_cloud, shared, self.linear.bias)
        return self.finish(linear(per_point, own) + shift[:, None])

    def pooled(self, groups: Groups) -> Tensor:
        """Each group's maximum of the unit's output."""
        assert self.linear.bias is None
        # Behind a negative batch-norm scale, the smallest value wins.
        sign = torch.where(self.norm.weight < 0, -1, 1)
        peaks, batch = pool_linear(groups, self.linear.weight * sign[:, None], self.training)
        if batch is not None:
            batch = batch._replace(mean=batch.mean * sign)
        scale, shift = self.norm(batch)
        return activate(peaks, scale * sign, shift, self.slope)

    def edges(self, rows: Tensor, neighbours: Tensor, picks: Tensor | None = None) -> Edges:
        """The unit on (neighbour - centre, centre). The centres are `picks`, or every point."""
        of_offset, of_centre = self.linear.weight.chunk(2, 1)
        centres = rows if picks is None else take(rows, picks)
        near = linear(centres, of_centre - of_offset, self.linear.bias)
        far = linear(rows, of_offset)
        index = end_to_end(neighbours, far.shape[1])
        edges = Edges(far.flatten(0, 1), near.flatten(0, 1), index.flatten(0, 1))
        scale, shift = self.norm(edges.moments() if self.training else None)
        return edges.activated(scale, shift, self.slope)

    def finish(self, mapped: Tensor) -> Tensor:
        """The rest of the unit, after its linear map."""
        scale, shift = self.norm(moments(mapped) if self.training else None)
        return activate(mapped, scale, shift, self.slope)


def units(*widths: int, slope: float = 0.0) -> list[Unit]:
    return [Unit(inputs, outputs, slope) for inputs, outputs in pairwise(widths)]
