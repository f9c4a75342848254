"""PointContrast (Xie et al., 2020): find each point again in another view of its shape."""

import torch
from torch import Tensor
from torch.nn import functional

from pointtransfer.data.batches import Batch
from pointtransfer.models.backbone import Backbone, Features
from pointtransfer.models.units import Linear
from pointtransfer.ops.linear import linear
from pointtransfer.ops.neighbours import end_to_end
from pointtransfer.pretraining.strategy import Source, Strategy, two_views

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
        return two_views(batch)

    def outputs(self, features: Features) -> list[Tensor]:
        rows, sites = self.decoder(features), self.sites(features)
        return [rows] if sites is None else [rows, sites - sites.amin(1, keepdim=True)]

    def forward(self, outputs: list[Tensor], views: Batch) -> Tensor:
        assert views.kept is not None
        rows = outputs[0].flatten(0, 1)
        pairs = matching_points(views.kept)
        if not len(pairs):
            return rows.sum() * 0
        pairs = pairs[torch.randperm(len(pairs), device=pairs.device)]
        for sites in outputs[1:]:
            pairs = one_per_site(pairs, end_to_end(sites, sites.shape[1]).flatten())
        picked = rows.index_select(0, pairs[: self.most_pairs].T.flatten())
        return point_info_nce(*self.project(picked).chunk(2))


def matching_points(kept: Tensor) -> Tensor:
    """(pairs, 2): where one point lies in both views, as rows of the flattened batch.

    `kept` is (views, points), with all first views ahead of all second views.
    """
    first, second = kept.chunk(2)
    ordered, order = second.sort()
    slot = torch.searchsorted(ordered, first).clamp(max=second.shape[1] - 1)
    rows = torch.arange(kept.numel(), device=kept.device).view(2, *first.shape)
    pairs = torch.stack([rows[0], rows[1].gather(1, order.gather(1, slot))], -1)
    return pairs[ordered.gather(1, slot) == first]


def one_per_site(pairs: Tensor, sites: Tensor) -> Tensor:
    """The first pair at each site of either view, or a pair would have its twin as a negative."""
    for view in range(2):
        site = sites[pairs[:, view]]
        order = torch.arange(len(pairs), device=pairs.device)
        first = torch.full_like(sites, len(pairs)).scatter_reduce(0, site, order, "amin")
        pairs = pairs[first[site] == order]
    return pairs


def point_info_nce(first: Tensor, second: Tensor) -> Tensor:
    """Row i of `first` must pick row i of `second`, by cosine over the temperature."""
    logits = linear(functional.normalize(first) / TEMPERATURE, functional.normalize(second))
    return functional.cross_entropy(logits, torch.arange(len(first), device=first.device))
