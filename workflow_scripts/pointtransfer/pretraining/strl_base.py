"""What `strl` and `simclr` share: the views, the projector, and the watch for collapse."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from pointtransfer.core.progress import with_progress
from pointtransfer.data.batches import Loader, load_batch
from pointtransfer.data.shapes import Shapes
from pointtransfer.models.backbone import Backbone
from pointtransfer.models.units import Linear, Unit
from pointtransfer.pretraining.strategy import Source, Strategy, doubled
from pointtransfer.transforms.batch import Batch
from pointtransfer.transforms.strl_views import neighbour_table, shape_view

HIDDEN, CHANNELS = 4096, 256


class OnStrlViews(Strategy):
    def __init__(self, encoder: Backbone, source: Source) -> None:
        super().__init__(encoder, source)
        self.is_temporal, self.channels = source.is_temporal, encoder.scaled(CHANNELS)
        self.project = mlp(encoder, encoder.feature_width)
        if source.is_lidar:
            self.project.insert(0, UnitLength())

    def loader(self, shapes: Shapes, device: torch.device) -> Loader:
        """Finds each shape's neighbours once: at every step, that would cost a quarter of it."""
        parts = torch.arange(len(shapes)).split(32)
        table = torch.cat(
            [
                neighbour_table(load_batch(shapes, part, device).points).cpu()
                for part in with_progress(parts, len(parts), "Neighbours of batches")
            ]
        )
        return lambda shapes, positions, device: replace(
            load_batch(shapes, positions, device),
            neighbours=table[positions].to(device, non_blocking=True),
        )

    def views(self, batch: Batch) -> Batch:
        """All first views, then all second views. A temporal source's loader has made them."""
        return batch if self.is_temporal else shape_view(doubled(batch), self.magnitudes)


class UnitLength(nn.Module):
    """Most of a lidar feature's variance lies in its length, which a crop can change tenfold.

    A projector that sees the length learns nothing else.
    """

    def forward(self, features: Tensor) -> Tensor:
        return functional.normalize(features)


def mlp(encoder: Backbone, inputs: int) -> nn.Sequential:
    hidden = encoder.scaled(HIDDEN)
    return nn.Sequential(Unit(inputs, hidden), Linear(hidden, encoder.scaled(CHANNELS), bias=False))


def measures(features: Tensor, projections: Tensor) -> dict[str, Tensor]:
    """The features are watched too: the projector's batch norm magnifies any residue in them."""
    return diversity(projections) | {"feature_spread": diversity(features)["spread"]}


@torch.no_grad()
def diversity(embeddings: Tensor) -> dict[str, Tensor]:
    """Of the directions of the rows. `spread` is 0 if all are one and at most 1. `rank` is the
    number of dimensions that share it: 1 along a line."""
    unit = functional.normalize(embeddings)
    centred = unit - unit.mean(0)
    covariance = centred @ centred.T / len(unit)  # of the rows, which has the same eigenvalues
    variance = covariance.trace()
    return {"spread": variance.sqrt(), "rank": variance**2 / (covariance.square().sum() + 1e-20)}
