"""What analyses measure: any layer's pooled features, and a few shapes of many classes."""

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


def spaced(shapes: Shapes, count: int) -> Shapes:
    """Evenly spaced over the dataset, and so mostly of different classes."""
    places = torch.linspace(0, len(shapes) - 1, count).long().numpy()
    return shapes.at(places)
