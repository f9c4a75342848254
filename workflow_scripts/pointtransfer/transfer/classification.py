"""The protocols that train: a linear probe on a frozen encoder, and fine-tuning."""

from typing import Self

from torch import Tensor, nn
from torch.nn import functional

from pointtransfer.data import augment
from pointtransfer.data.batches import Batch
from pointtransfer.models.backbone import Backbone
from pointtransfer.models.units import Linear
from pointtransfer.ops.sharing import shared


class Classification(nn.Module):
    def __init__(self, encoder: Backbone, classes: int, frozen: bool, rotate: bool) -> None:
        super().__init__()
        self.encoder = encoder.requires_grad_(not frozen)
        self.head = Linear(encoder.widths[-1], classes) if frozen else encoder.head(classes)
        self.frozen, self.rotate = frozen, rotate

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.encoder.train(mode and not self.frozen)  # frozen includes the batch statistics
        return self

    def logits(self, points: Tensor) -> Tensor:
        return self.head(self.encoder(points))

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        batch = augment.translate(augment.scale(batch, 2 / 3, 3 / 2, per_axis=True), 0.2)
        if self.rotate:
            batch = augment.rotate(batch, 180, axes="z")
        (features,) = shared(lambda points: [self.encoder(points)], batch.points)
        return {"classification": functional.cross_entropy(self.head(features), batch.labels)}
