"""Running a network over shapes without training it."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from pointtransfer.core.progress import with_progress
from pointtransfer.data.batches import load_batch
from pointtransfer.data.shapes import Shapes
from pointtransfer.training.finite import require_finite

BATCH_SIZE = 32


def infer(network: Callable[[Tensor], Tensor], shapes: Shapes, device: torch.device) -> np.ndarray:
    """As `outputs_of`, but outputs that are not finite count as divergence."""
    require_finite(outputs := outputs_of(network, shapes, device))
    return outputs.cpu().numpy()


@torch.no_grad()
def outputs_of(network: Callable[[Tensor], Tensor], shapes: Shapes, device: torch.device) -> Tensor:
    """The network's output for each shape, once, in order and without augmentation."""
    batches = torch.arange(len(shapes)).split(BATCH_SIZE)
    return torch.cat(
        [
            network(load_batch(shapes, positions, device).points)
            for positions in with_progress(batches, len(batches), "Encoding batches")
        ]
    )
