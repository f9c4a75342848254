"""What every protocol is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from pointtransfer.data.batches import load_batch
from pointtransfer.data.progress import with_progress
from pointtransfer.data.shapes import Shapes
from pointtransfer.errors import UserError

BATCH_SIZE = 32


@dataclass(frozen=True)
class Fitted:
    """A protocol is `fit(cell, encoder, shapes, device) -> Fitted`. It never sees a test shape."""

    predict: Callable[[Shapes], np.ndarray]  # a label for each shape
    history: list[dict[str, float]] = field(default_factory=list)


@torch.no_grad()
def infer(network: Callable[[Tensor], Tensor], shapes: Shapes, device: torch.device) -> np.ndarray:
    """The network's output for each shape, once, in order and without augmentation."""
    batches = torch.arange(len(shapes)).split(BATCH_SIZE)
    outputs = torch.cat(
        [
            network(load_batch(shapes, positions, device).points)
            for positions in with_progress(batches, len(batches), "Encoding batches")
        ]
    )
    if not outputs.isfinite().all():
        raise UserError("the network's output is not finite. Try a lower 'lr'.")
    return outputs.cpu().numpy()
