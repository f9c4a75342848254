"""Batches of shapes on a device."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pointtransfer.data.shapes import Shapes


@dataclass(frozen=True)
class Batch:
    points: Tensor  # (batch, points, 3), z up
    labels: Tensor  # (batch,)
    normals: Tensor | None = None  # (batch, points, 3), unit length
    kept: Tensor | None = None  # (batch, points): after a crop, where each point was in its shape
    clean: Tensor | None = None  # (batch, points, 3): after a corruption, the shape to recover


def into_batches(order: Tensor, size: int) -> list[Tensor]:
    """Batches of `size`. A last shape on its own joins the one before: batch norm needs two."""
    return list(order.tensor_split(list(range(size, len(order) - 1, size))))


def load_batch(shapes: Shapes, positions: Tensor, device: torch.device) -> Batch:
    def send(values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(device, non_blocking=True)

    picked = positions.numpy()
    rows = shapes.rows[picked]
    normals = None if shapes.normals is None else send(shapes.normals[rows])
    return Batch(send(shapes.dataset.points[rows]), send(shapes.labels[picked]), normals)
