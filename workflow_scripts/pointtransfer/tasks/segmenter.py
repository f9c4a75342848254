"""A backbone with its decoder, which every task that labels points trains."""

from collections.abc import Sized
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from pointtransfer.cells.transfer import Transfer
from pointtransfer.data.batches import Loader
from pointtransfer.models.backbone import Backbone
from pointtransfer.models.units import Linear
from pointtransfer.ops.sharing import shared
from pointtransfer.tasks.losses import cross_entropy
from pointtransfer.training.job import TrainingJob
from pointtransfer.training.statistics import calibrate
from pointtransfer.transforms.batch import Batch

DROPOUT = 0.5


class Segmenter(nn.Module):
    """When frozen, only the last linear map trains.

    Training adds `offsets`, one a class, to the logits. The logarithms of the classes' sizes make
    the network treat them as equally common (Menon et al., 2021).
    """

    offsets: Tensor | None

    def __init__(
        self,
        encoder: Backbone,
        classes: int,
        frozen: bool,
        smoothing: float = 0.0,
        offsets: np.ndarray | None = None,
    ) -> None:
        super().__init__()
        self.encoder = encoder.requires_grad_(not frozen)
        self.decoder = encoder.decoder(0.0 if frozen else DROPOUT).requires_grad_(not frozen)
        self.last = Linear(self.decoder.width, classes, bias=self.decoder.logits_have_bias)
        self.frozen, self.smoothing = frozen, smoothing
        own = None if offsets is None else torch.tensor(offsets).float()
        self.register_buffer("offsets", own, persistent=False)

    def train(self, mode: bool = True) -> Self:
        return super().train(mode and not self.frozen)

    def logits(self, points: Tensor) -> Tensor:
        """From (batch, points, 3 or 6) to (batch, points, classes)."""
        features = self.encoder.encode(points, [self.encoder.depth], self.decoder.reads)
        return self.last(self.decoder(features))

    def for_training(self, logits: Tensor, labels: Tensor) -> Tensor:
        return logits if self.offsets is None else logits + self.offsets

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        (logits,) = shared(lambda points: [self.logits(points)], batch.points)
        logits = self.for_training(logits, batch.labels)
        loss = cross_entropy(logits.flatten(0, 1), batch.labels.flatten(), self.smoothing)
        return {"segmentation": loss}


def fit_segmenter(
    cell: Transfer,
    job: TrainingJob,
    network: Segmenter,
    examples: Sized,
    load: Loader,
    has_decoder: bool,
) -> None:
    """It ends in evaluation mode. What is frozen and was not pre-trained is calibrated first."""
    if network.frozen and not has_decoder:
        both = nn.ModuleList([network.encoder, network.decoder])
        calibrate(
            both if cell.encoder.is_untrained else network.decoder,
            lambda positions: network.logits(load(examples, positions, job.device).points),
            len(examples),
            job.schedule.batch_size,
        )
    job.fit(network, examples, load)
    network.eval()
