"""Keeps batch norm's running statistics true of the data.

They start at mean 0 and variance 1, far from the truth. A network that still holds some of that
start gives shrunken features in evaluation, and scores near chance.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from pointtransfer.data.batches import into_batches
from pointtransfer.models.units import BatchNorm

CALIBRATION_BATCHES = 32


def batch_norms(network: nn.Module) -> list[Any]:
    """Ours and PyTorch's, which name their tensors alike."""
    kinds = BatchNorm | nn.modules.batchnorm._BatchNorm
    return [module for module in network.modules() if isinstance(module, kinds)]


def average_evenly(network: nn.Module, step: int, at_least: float = 0.0) -> float:
    """Weigh the coming batch as one of `step + 1`, so that the start counts for nothing."""
    momentum = max(at_least, 1 / (step + 1))
    for norm in batch_norms(network):
        norm.momentum = momentum
    return momentum


@torch.no_grad()
def calibrate(
    untrained: nn.Module, run: Callable[[Tensor], object], examples: int, batch_size: int = 32
) -> None:
    """Give a network its statistics, as `run` passes some examples through it by their positions.

    No label is read, and no weight moves.
    """
    untrained.train()
    sample = torch.randperm(examples)[: CALIBRATION_BATCHES * batch_size]
    for step, positions in enumerate(into_batches(sample, batch_size)):
        average_evenly(untrained, step)
        run(positions)
    untrained.eval()
