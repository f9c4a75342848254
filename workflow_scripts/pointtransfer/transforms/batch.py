"""The one type in which shapes reach a transform, a strategy or a network."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Batch:
    points: Tensor  # (batch, points, 3), z up
    labels: Tensor  # (batch,)
    normals: Tensor | None = None  # (batch, points, 3), unit length
    kept: Tensor | None = None  # (batch, points): after a crop, where each point was in its shape
    clean: Tensor | None = None  # (batch, points, 3): after a corruption, the shape to recover
    neighbours: Tensor | None = None  # (batch, points, k), for a strategy that found them ahead
