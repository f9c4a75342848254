"""What every pre-training strategy offers."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pointtransfer.data import augment
from pointtransfer.data.batches import Batch
from pointtransfer.models.backbone import Backbone, Decoder, Features

CROP_SHARE = 0.5


class Source(NamedTuple):
    """What a strategy must know of its data to size its heads."""

    classes: int
    points: int


class Strategy(nn.Module, ABC):
    """Holds the heads that pre-training discards. It is shown the encoder, but does not own it."""

    reads: tuple[int, ...] = ()  # the per-point layers it needs, besides the global feature

    def __init__(self, encoder: Backbone, source: Source) -> None:
        super().__init__()
        self.last_layer = encoder.depth

    @property
    def kept_decoder(self) -> Decoder | None:
        """The backbone's own decoder, if the strategy trains one: segmentation starts from it."""
        return next((part for part in self.children() if isinstance(part, Decoder)), None)

    @abstractmethod
    def views(self, batch: Batch) -> Batch:
        """What the encoder sees of a batch."""

    def outputs(self, features: Features) -> list[Tensor]:
        """What the loss needs, with one entry a cloud. It may be given a share of the batch."""
        return [features.pooled[self.last_layer]]

    @abstractmethod
    def forward(self, outputs: list[Tensor], views: Batch) -> Tensor:
        """The loss, over the whole batch."""


def posed(batch: Batch) -> Batch:
    """Scaled, rotated and moved, by the main study's magnitudes."""
    return augment.translate(augment.rotate(augment.scale(batch, 0.8, 1.25), 45), 0.5)


def two_views(batch: Batch) -> Batch:
    """Two independent cropped and posed views of each shape: all first views, then all second."""
    normals = None if batch.normals is None else torch.cat([batch.normals] * 2)
    points, labels = torch.cat([batch.points] * 2), torch.cat([batch.labels] * 2)
    doubled = replace(batch, points=points, labels=labels, normals=normals)
    return posed(augment.crop(doubled, CROP_SHARE))
