"""What every pre-training strategy offers."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from pointtransfer.config.schedules import Magnitudes
from pointtransfer.data.batches import Loader, load_batch
from pointtransfer.data.shapes import Shapes
from pointtransfer.models.backbone import Backbone, Decoder, Features
from pointtransfer.transforms import augment
from pointtransfer.transforms.batch import Batch

Losses = Tensor | tuple[Tensor, dict[str, Tensor]]  # the loss, perhaps with measures to record


class Source(NamedTuple):
    """What a strategy must know of its data to size its heads and make its views."""

    classes: int
    points: int
    is_temporal: bool = False  # pairs of depth frames, and not shapes
    magnitudes: Magnitudes = Magnitudes()
    is_lidar: bool = False  # pairs of lidar scans, which are dense only near the sensor


class Strategy(nn.Module, ABC):
    """Holds the heads that pre-training discards. It is shown the encoder, but does not own it."""

    reads: tuple[int, ...] = ()  # the per-point layers it needs, besides the global feature

    def __init__(self, encoder: Backbone, source: Source) -> None:
        super().__init__()
        self.last_layer, self.magnitudes = encoder.depth, source.magnitudes
        self.options: dict[str, Any] = {}  # keyword arguments for the backbone's `layers`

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
    def forward(self, outputs: list[Tensor], views: Batch) -> Losses:
        """Over the whole batch."""

    def loader(self, shapes: Shapes, device: torch.device) -> Loader:
        return load_batch

    def after_step(self, encoder: Backbone, done: float) -> None:
        """`done` is the share of the run that came before the step."""


def posed(batch: Batch, by: Magnitudes) -> Batch:
    """Augmented: each cloud is scaled, rotated and moved at random."""
    scaled = augment.scale(batch, 1 / by.scaling, by.scaling)
    return augment.translate(augment.rotate(scaled, by.rotation), by.shift)


def two_views(batch: Batch, by: Magnitudes) -> Batch:
    """Two independent cropped and augmented views of each shape: all first, then all second."""
    return posed(augment.crop(doubled(batch), by.crop), by)


def doubled(batch: Batch) -> Batch:
    """The whole batch, then the whole batch again."""
    return Batch(**{name: torch.cat([v, v]) for name, v in vars(batch).items() if v is not None})
