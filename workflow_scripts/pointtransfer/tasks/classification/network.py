"""The protocols that train: a linear probe on a frozen encoder, and fine-tuning."""

from typing import Self

from torch import Tensor, nn

from pointtransfer.models.backbone import Backbone
from pointtransfer.models.units import Linear
from pointtransfer.ops.sharing import shared
from pointtransfer.tasks.losses import cross_entropy
from pointtransfer.transforms import augment
from pointtransfer.transforms.batch import Batch


class Classification(nn.Module):
    def __init__(
        self, encoder: Backbone, classes: int, frozen: bool, rotate: bool, smoothing: float = 0.0
    ) -> None:
        super().__init__()
        self.encoder = encoder.requires_grad_(not frozen)
        self.head = Linear(encoder.feature_width, classes) if frozen else encoder.head(classes)
        self.frozen, self.rotate, self.smoothing = frozen, rotate, smoothing

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.encoder.train(mode and not self.frozen)  # frozen includes the batch statistics
        return self

    def logits(self, points: Tensor) -> Tensor:
        return self.head(self.encoder(points))

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        batch = augment.for_transfer(batch)
        if self.rotate:
            batch = augment.rotate(batch, 180, axes="z")
        (features,) = shared(lambda points: [self.encoder(points)], batch.points)
        return {"classification": cross_entropy(self.head(features), batch.labels, self.smoothing)}
