"""Keeps batch norm's running statistics true of the data.

They start at mean 0 and variance 1, far from the truth. A network that still holds some of that
start gives shrunken features in evaluation, and scores near chance.
"""

import torch
from torch import nn

from pointtransfer.data.batches import into_batches, load_batch
from pointtransfer.data.shapes import Shapes
from pointtransfer.models.units import BatchNorm

CALIBRATION_SHAPES = 1024
CALIBRATION_BATCH = 32


def average_evenly(network: nn.Module, step: int, at_least: float = 0.0) -> None:
    """Weigh the coming batch as one of `step + 1`, so that the start counts for nothing."""
    for module in network.modules():
        if isinstance(module, BatchNorm):
            module.momentum = max(at_least, 1 / (step + 1))


@torch.no_grad()
def calibrate(encoder: nn.Module, shapes: Shapes, device: torch.device) -> None:
    """Give an untrained encoder its statistics. No label is read, and no weight moves."""
    encoder.train()
    sample = torch.randperm(len(shapes))[:CALIBRATION_SHAPES]
    for step, positions in enumerate(into_batches(sample, CALIBRATION_BATCH)):
        average_evenly(encoder, step)
        encoder(load_batch(shapes, positions, device).points)
    encoder.eval()
