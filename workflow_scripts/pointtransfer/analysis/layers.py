"""Any of an encoder's layers, pooled, for every shape."""

from collections.abc import Sequence

import numpy as np
import torch

from pointtransfer.data.shapes import Shapes
from pointtransfer.models.backbone import Backbone
from pointtransfer.tasks.inference import infer


def pooled(
    encoder: Backbone, numbers: Sequence[int], shapes: Shapes, device: torch.device
) -> list[np.ndarray]:
    """(shapes, channels) for each of the numbers, which must rise."""
    if not numbers:
        return []
    joined = infer(lambda points: encoder.pooled_layers(points, numbers), shapes, device)
    return np.split(joined, np.cumsum([encoder.widths[n - 1] for n in numbers[:-1]], dtype=int), 1)
