"""PointContrast (Xie et al., 2020): find each point again in another view of its shape."""

import torch
from torch import Tensor
from torch.nn import functional

from pointtransfer.models.backbone import Backbone, Features
from pointtransfer.models.units import Linear
from pointtransfer.ops.matching import matching_loss
from pointtransfer.ops.neighbours import end_to_end
from pointtransfer.pretraining.strategy import Source, Strategy, two_views
from pointtransfer.transforms.batch import Batch

TEMPERATURE = 0.4
MOST_PAIRS = 4096


class PointContrast(Strategy):
    def __init__(self, encoder: Backbone, source: Source) -> None:
        super().__init__(encoder, source)
        self.decoder = encoder.decoder()
        self.project = Linear(self.decoder.width, encoder.contrast_channels)
        self.reads, self.sites = self.decoder.reads, encoder.sites
        self.most_pairs = encoder.scaled(MOST_PAIRS)  # or the loss would dwarf a narrow network

    def views(self, batch: Batch) -> Batch:
        return two_views(batch, self.magnitudes)

    def outputs(self, features: Features) -> list[Tensor]:
        rows, sites = self.decoder(features), self.sites(features)
        return [rows] if sites is None else [rows, sites - sites.amin(1, keepdim=True)]

    def forward(self, outputs: list[Tensor], views: Batch) -> Tensor:
        assert views.kept is not None
        rows = outputs[0].flatten(0, 1)
        # Pairs are marked and not dropped: a size that depends on the data makes a GPU wait.
        pairs, is_real = matching_points(views.kept)
        order = torch.randperm(len(pairs), device=pairs.device)
        pairs, is_real = pairs[order], is_real[order]
        for sites in outputs[1:]:
            is_real = one_per_site(pairs, is_real, end_to_end(sites, sites.shape[1]).flatten())
        chosen = is_real.byte().argsort(descending=True, stable=True)[: self.most_pairs]
        picked = rows.index_select(0, pairs[chosen].T.flatten())
        first, second = self.project(picked).chunk(2)
        return point_info_nce(first, second, is_real[chosen])


def matching_points(kept: Tensor) -> tuple[Tensor, Tensor]:
    """For each point of the first views, its row of the flattened batch and its row in the second
    view, and whether it is there at all.

    `kept` is (views, points), with all first views ahead of all second views.
    """
    first, second = kept.chunk(2)
    ordered, order = second.sort()
    slot = torch.searchsorted(ordered, first).clamp(max=second.shape[1] - 1)
    rows = torch.arange(kept.numel(), device=kept.device).view(2, *first.shape)
    pairs = torch.stack([rows[0], rows[1].gather(1, order.gather(1, slot))], -1)
    return pairs.flatten(0, 1), (ordered.gather(1, slot) == first).flatten()


def one_per_site(pairs: Tensor, is_real: Tensor, sites: Tensor) -> Tensor:
    """Marks the first pair at each site of either view, or it would have its twin as a negative."""
    order = torch.arange(len(pairs), device=pairs.device)
    for view in range(2):
        site, places = sites[pairs[:, view]], order.where(is_real, len(pairs))
        first = torch.full_like(sites, len(pairs)).scatter_reduce(0, site, places, "amin")
        is_real = first[site] == order
    return is_real


def point_info_nce(first: Tensor, second: Tensor, is_real: Tensor) -> Tensor:
    """Row i of `first` must pick row i of `second`, by cosine over the temperature."""
    first, second = functional.normalize(first), functional.normalize(second)
    return matching_loss(first / TEMPERATURE, second, is_real)
