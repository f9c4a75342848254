"""The job that extracts an encoder's pooled first and last layers, once for every use of them."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from pointtransfer.cells.transfer import Extraction
from pointtransfer.core.resources import Resources
from pointtransfer.data.shapes import Shapes
from pointtransfer.models.backbone import Backbone
from pointtransfer.tasks.classification.control import open_frozen
from pointtransfer.tasks.classification.feature_files import Part, save_features
from pointtransfer.tasks.inference import infer
from pointtransfer.tasks.model_files import statistics_of
from pointtransfer.tasks.targets import open_target
from pointtransfer.training.devices import claim_device


def run(cell: Extraction, resources: Resources) -> None:
    device, (training, scored, *reserved) = claim_device(resources), open_target(cell)
    encoder, control = open_frozen(cell, training, device)
    parts = [extract(encoder, shapes, device) for shapes in (training, scored, *reserved)]
    save_features(
        cell, parts, scored.classes, scored.points_each, statistics_of(encoder), **control
    )


def extract(
    encoder: Backbone,
    shapes: Shapes,
    device: torch.device,
    change: Callable[[Tensor], Tensor] = lambda points: points,
) -> Part:
    """`change` is applied to each batch of (batch, points, 3) before it is encoded."""

    def both_layers(points: Tensor) -> Tensor:
        return torch.cat([*encoder.encode(change(points), [1, encoder.depth]).pooled.values()], 1)

    first, last = np.split(infer(both_layers, shapes, device), [encoder.widths[0]], 1)
    return Part(first, last, shapes.labels, shapes.ids, shapes.families)
