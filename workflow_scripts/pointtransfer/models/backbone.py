"""What every backbone offers: its layers in order, a decoder and a classification head."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from pointtransfer.models.public_names import PublicNames
from pointtransfer.ops import kernels, precision


class LazyLayer(NamedTuple):
    """A layer that later layers do not read, and so is computed only when asked for."""

    per_point: Callable[[], Tensor]
    pooled: Callable[[], Tensor] | None = None  # a cheaper way than pooling `per_point`
    sparse: Any = None  # the layer on voxels, for the backbone's own decoder; it needs `pooled`
    pools_otherwise: bool = False  # `pooled` holds what the rows do not, such as a class token


Layer = Tensor | LazyLayer


class Coarse(NamedTuple):
    """A layer on fewer points than the input has."""

    xyz: Tensor
    layer: Layer


@dataclass
class Features:
    """Layer outputs by layer number, which counts from 1."""

    points: Tensor  # the input's (batch, points, 3) coordinates
    pooled: dict[int, Tensor] = field(default_factory=dict)  # (batch, channels)
    per_point: dict[int, Tensor] = field(default_factory=dict)  # (batch, points, channels)
    xyz: dict[int, Tensor] = field(default_factory=dict)  # where those points lie
    sparse: dict[int, Any] = field(default_factory=dict)  # of every layer that ran on voxels


class Decoder(nn.Module):
    """Maps the last layer, pooled, and the per-point layers `reads` to (batch, points, width)."""

    reads: tuple[int, ...]
    width: int
    logits_have_bias = True  # in the map that segmentation puts after it


class Backbone(nn.Module, ABC):
    """Maps (batch, points, 3) to (batch, features). `width` multiplies every channel count."""

    widths: tuple[int, ...]  # of each layer's output
    full_layers: int = sys.maxsize  # how many layers, from the first, keep every point
    columns: tuple[int, ...] = (3,)  # how many values a point may have; xyz come first
    voxel: float | None = None  # a voxel's side, in a network that works on voxels
    points_at_once: int | None = None  # in evaluation on a CPU, so that activations stay in cache
    takes_patches = False  # `layers` has the option `patches`, for masked pre-training

    def __init__(self, width: float = 1.0) -> None:
        super().__init__()
        self.width = width

    @abstractmethod
    def layers(self, points: Tensor) -> Iterator[Layer | Coarse]:
        """Yield each layer's (batch, points, channels) output. The caller may stop early."""

    def decoder(self, dropout: float = 0.0) -> Decoder:
        """A fresh per-point decoder. Not every design has a place for dropout."""
        raise TypeError("a detector's backbone has no decoder")

    def head(self, classes: int) -> nn.Module:
        """A fresh classifier of the global feature."""
        raise TypeError("a detector's backbone has no classifier")

    def constrain(self) -> None:
        """Training calls it after each step, to bring the weights back within any bounds."""

    def public_names(self) -> PublicNames:
        """For loading its authors' state dicts."""
        return PublicNames({}, ())

    @property
    def located_layers(self) -> tuple[int, ...]:
        """The layers whose rows lie at known points, and so can be decoded."""
        return tuple(range(1, self.depth + 1))

    @property
    def depth(self) -> int:
        return len(self.widths)

    @property
    def feature_width(self) -> int:
        """Of the global feature, which is the last layer pooled."""
        return self.widths[-1]

    def pool(self, number: int, rows: Tensor) -> Tensor:
        return rows.amax(1)

    @property
    def contrast_channels(self) -> int:
        """The width of the features that point contrast compares."""
        return self.scaled(128)

    def sites(self, features: Features) -> Tensor | None:
        """(batch, points) row numbers, equal where points share an output. None if none do."""
        return None

    def scaled(self, channels: int) -> int:
        return max(1, round(channels * self.width))

    def hidden(self, channels: int) -> int:
        """A classifier's width: under dropout, a very narrow one learns nothing."""
        return max(128, self.scaled(channels))

    def forward(self, points: Tensor) -> Tensor:
        return self.pooled_layers(points, [self.depth])

    def pooled_layers(self, points: Tensor, numbers: Collection[int]) -> Tensor:
        """Those layers, pooled, side by side in their order in the network."""
        parts: Sequence[Tensor] = [points]
        if (
            self.points_at_once
            and not self.training
            and points.ndim == 3
            and kernels.has_kernels(points)
        ):
            clouds = self.points_at_once / max(1, points.shape[1]) / self.width
            parts = points.split(max(1, int(clouds)))
        layers = (self.encode(part, numbers).pooled.values() for part in parts)
        return torch.cat([torch.cat([*pooled], 1) for pooled in layers])

    def encode(
        self,
        points: Tensor,
        pooled: Collection[int] = (),
        per_point: Collection[int] = (),
        **options: Any,
    ) -> Features:
        """The layers asked for, and no work beyond them. `options` go to `layers`."""
        wanted = {*pooled, *per_point}
        if points.ndim != 3 or points.shape[2] not in self.columns or points.numel() == 0:
            shapes = " or ".join(f"(batch, points, {count})" for count in self.columns)
            raise ValueError(f"expected {shapes} coordinates, not {tuple(points.shape)}")
        if not wanted or not wanted <= set(range(1, self.depth + 1)):
            raise ValueError(f"layers run from 1 to {self.depth}; asked for {sorted(wanted)}")
        features = Features(points[..., :3])
        with precision.in_place_of_autocast(points):
            layers = self.layers(points, **options)
            for number, layer in zip(range(1, max(wanted) + 1), layers, strict=False):
                if isinstance(layer, LazyLayer) and layer.sparse is not None:
                    features.sparse[number] = layer.sparse
                if number not in wanted:
                    continue
                xyz = features.points
                if isinstance(layer, Coarse):
                    xyz, layer = layer
                if isinstance(layer, LazyLayer) and layer.pooled and number not in per_point:
                    features.pooled[number] = layer.pooled()
                    continue
                rows = layer.per_point() if isinstance(layer, LazyLayer) else layer
                if number in per_point:
                    features.per_point[number], features.xyz[number] = rows, xyz
                is_own = isinstance(layer, LazyLayer) and layer.pools_otherwise
                if number in pooled and (is_own or number in features.sparse):  # not over the rows
                    assert isinstance(layer, LazyLayer) and layer.pooled
                    features.pooled[number] = layer.pooled()
                elif number in pooled:
                    features.pooled[number] = self.pool(number, rows)
        return features
