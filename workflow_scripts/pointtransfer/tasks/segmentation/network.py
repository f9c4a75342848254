"""A backbone with its decoder, and labelling a whole scene with it."""

from dataclasses import replace
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from pointtransfer.models.backbone import Backbone
from pointtransfer.models.units import Linear
from pointtransfer.ops.sharing import shared
from pointtransfer.tasks.losses import cross_entropy
from pointtransfer.tasks.segmentation.batches import Blocks, Voxels
from pointtransfer.training.finite import require_finite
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

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        (logits,) = shared(lambda points: [self.logits(points)], batch.points)
        logits = logits if self.offsets is None else logits + self.offsets
        loss = cross_entropy(logits.flatten(0, 1), batch.labels.flatten(), self.smoothing)
        return {"segmentation": loss}


@torch.no_grad()
def label_scene(
    task: Segmenter, feed: Blocks | Voxels, room: int, device: torch.device
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's class and its probability, both (points,)."""
    start, end = feed.rooms.bounds[room]
    predicted, confidence = np.zeros(end - start, np.uint8), np.zeros(end - start, np.float32)
    for clouds, rows, places in replace(feed, chosen=np.array([room])).pieces():
        logits = task.logits(torch.from_numpy(clouds).to(device)).flatten(0, 1)
        require_finite(logits)
        predicted[rows - start] = logits.argmax(1).cpu().numpy()[places]
        confidence[rows - start] = logits.softmax(1).amax(1).cpu().numpy()[places]
    return predicted, confidence
