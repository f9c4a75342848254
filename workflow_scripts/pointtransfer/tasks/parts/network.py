"""A segmenter of shapes: its training batches, and its outputs."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from pointtransfer.data.shapes import Shapes
from pointtransfer.models.backbone import Backbone
from pointtransfer.tasks.parts.categories import Categories
from pointtransfer.tasks.parts.outcomes import Model
from pointtransfer.tasks.segmenter import Segmenter
from pointtransfer.training.finite import require_finite
from pointtransfer.transforms.augment import for_transfer
from pointtransfer.transforms.batch import Batch


class PartSegmenter(Segmenter):
    """A shape's category is given, so only that category's parts compete in the loss."""

    owners: Tensor  # (outputs,): the category of each

    def __init__(self, encoder: Backbone, categories: Categories, frozen: bool) -> None:
        super().__init__(encoder, len(categories.outputs), frozen)
        sizes = torch.from_numpy(np.diff(categories.starts))
        self.register_buffer("owners", torch.repeat_interleave(sizes), persistent=False)

    def for_training(self, logits: Tensor, labels: Tensor) -> Tensor:
        category = self.owners[labels.amax(1)]  # every shape has a labelled point
        return logits.masked_fill(self.owners != category[:, None, None], -torch.inf)


def load_batch(shapes: Shapes, positions: Tensor, device: torch.device) -> Batch:
    """Augmented, with (batch, points) labels."""
    chosen = shapes.at(positions.numpy())
    arrays = shapes.dataset.points[chosen.rows], Categories.of(shapes).truth(chosen)
    return for_transfer(Batch(*(torch.from_numpy(array).to(device) for array in arrays)))


def model_of(network: Segmenter, device: torch.device) -> Model:
    return partial(_outputs, network, device)


@torch.no_grad()
def _outputs(network: Segmenter, device: torch.device, clouds: np.ndarray) -> np.ndarray:
    require_finite(logits := network.logits(torch.from_numpy(clouds).to(device)))
    return logits.cpu().numpy()
