"""Two controls for the gradient norms: shuffled labels, and a head that has been fitted."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from pointtransfer.analysis.gradients import BATCH_SIZE, gradient_norms, start, write_norms
from pointtransfer.cells.analysis import GradientControls
from pointtransfer.config.schedules import Schedule
from pointtransfer.core.errors import UserError
from pointtransfer.core.resources import Resources
from pointtransfer.data.batches import into_batches, load_batch
from pointtransfer.data.shapes import Shapes
from pointtransfer.models.backbone import Backbone
from pointtransfer.tasks.classification.network import HeadAlone
from pointtransfer.training.loop import train

HEAD_EPOCHS, HEAD_LR = 50, 0.003


def run(cell: GradientControls, resources: Resources) -> None:
    encoder, head, shapes, batches = start(cell, resources)
    if len(shapes) < 4:
        raise UserError(f"'{cell.shapes.name}' needs four training shapes, to fit a head on half.")
    labels = np.random.default_rng(cell.encoder.seed).permutation(shapes.labels)
    norms = {
        "gradient_norms": gradient_norms(encoder, head, shapes, batches),
        "shuffled_norms": gradient_norms(encoder, head, replace(shapes, labels=labels), batches),
    }
    # On the shapes that a head has learnt by heart, there would be no gradient left to measure.
    seen, unseen = (into_batches(half, BATCH_SIZE) for half in torch.cat(batches).tensor_split(2))
    fit_head(encoder, head, shapes, seen, cell.encoder.seed)
    norms["fitted_norms"] = gradient_norms(encoder, head, shapes, unseen)
    write_norms(cell, encoder, shapes, batches[0], norms)


def fit_head(
    encoder: Backbone, head: nn.Module, shapes: Shapes, batches: list[Tensor], seed: int
) -> None:
    """On the features of these batches of positions, each with its own batch statistics."""
    device = next(head.parameters()).device
    with torch.no_grad():
        loaded = (load_batch(shapes, positions, device) for positions in batches)
        pairs = [(encoder.train()(batch.points), batch.labels) for batch in loaded]
    features, labels = map(torch.cat, zip(*pairs, strict=True))
    settings = {"epochs": HEAD_EPOCHS, "batch_size": BATCH_SIZE, "optimizer": "adam", "lr": HEAD_LR}
    schedule = Schedule.model_validate(settings | {"points": shapes.points_each, "weight_decay": 0})
    task = HeadAlone(head, features, labels)
    train(task, labels, schedule, seed, device, task.load)
