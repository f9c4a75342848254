"""An encoder cell's network, as every protocol and analysis receives it."""

import torch

from pointtransfer.cells.training import Encoder
from pointtransfer.data.batches import load_batch
from pointtransfer.data.shapes import Shapes
from pointtransfer.models.backbone import Backbone
from pointtransfer.models.weights import load_encoder
from pointtransfer.training.seeds import seed_for
from pointtransfer.training.statistics import calibrate


def weights_of(cell: Encoder) -> Backbone:
    """As it is stored: on the CPU, in evaluation mode."""
    return load_encoder(cell.weights, plugin=cell.plugin)


def open_encoder(cell: Encoder, training: Shapes, device: torch.device) -> Backbone:
    """In evaluation mode. An untrained one takes its batch statistics from `training`."""
    encoder = weights_of(cell).to(device)
    if cell.is_untrained:
        calibrate_on(encoder, training, cell.seed, device)
    return encoder


def calibrate_on(encoder: Backbone, shapes: Shapes, seed: int, device: torch.device) -> None:
    """Gives it the batch statistics of some of the shapes."""
    seed_for(seed, "calibration")
    calibrate(encoder, lambda at: encoder(load_batch(shapes, at, device).points), len(shapes))
