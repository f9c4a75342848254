"""Batches of shapes on a device."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pointtransfer.data.shapes import Shapes
from pointtransfer.transforms.batch import Batch

IGNORED = -100  # a point's label that cross-entropy skips
_GPU_SHARE = 0.2  # of its memory, that a dataset may take


Loader = Callable[
    [Any, Tensor, torch.device], Any
]  # of examples, positions among them and a device


def into_batches(order: Tensor, size: int) -> list[Tensor]:
    """Batches of `size`. A last shape on its own joins the one before: batch norm needs two."""
    return list(order.tensor_split(list(range(size, len(order) - 1, size))))


def load_batch(shapes: Shapes, positions: Tensor, device: torch.device) -> Batch:
    if device.type != "cuda" or not (everything := _resident(shapes, device)):
        return _read(shapes, positions.numpy(), device)
    index = positions.pin_memory().to(device, non_blocking=True)
    return Batch(**{name: v[index] for name, v in vars(everything).items() if v is not None})


@functools.lru_cache(maxsize=2)  # a job's training and test shapes
def _resident(shapes: Shapes, device: torch.device) -> Batch | None:
    """All the shapes, on the GPU, if they leave room for training."""
    most_bytes = 2 * len(shapes) * shapes.dataset.points[0].nbytes
    if most_bytes > _GPU_SHARE * torch.cuda.get_device_properties(device).total_memory:
        return None
    return _read(shapes, np.arange(len(shapes)), device)


def _read(shapes: Shapes, picked: np.ndarray, device: torch.device) -> Batch:
    def send(values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(device, non_blocking=True)

    rows = shapes.rows[picked]
    normals = None if shapes.normals is None else send(shapes.normals[rows])
    return Batch(send(shapes.dataset.points[rows]), send(shapes.labels[picked]), normals)
