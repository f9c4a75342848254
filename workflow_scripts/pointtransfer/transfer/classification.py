"""The protocols that train: a linear probe on a frozen encoder, and fine-tuning."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from pointtransfer.data import augment
from pointtransfer.data.batches import Batch
from pointtransfer.data.shapes import Shapes
from pointtransfer.models.backbone import Backbone
from pointtransfer.models.units import Linear
from pointtransfer.study.schema import Schedule
from pointtransfer.study.training_cells import Transfer
from pointtransfer.training.loop import train
from pointtransfer.transfer.protocol import Fitted, infer


class Classification(nn.Module):
    def __init__(self, encoder: Backbone, head: nn.Module, frozen: bool, rotate: bool) -> None:
        super().__init__()
        self.encoder = encoder.requires_grad_(not frozen)
        self.head, self.frozen, self.rotate = head, frozen, rotate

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
        return {"classification": functional.cross_entropy(self.logits(batch.points), batch.labels)}


def probe(cell: Transfer, encoder: Backbone, shapes: Shapes, device: torch.device) -> Fitted:
    head = Linear(encoder.widths[-1], len(shapes.classes))
    return _fit(cell, Classification(encoder, head, True, cell.rotate), shapes, device)


def finetune(cell: Transfer, encoder: Backbone, shapes: Shapes, device: torch.device) -> Fitted:
    head = encoder.head(len(shapes.classes))
    return _fit(cell, Classification(encoder, head, False, cell.rotate), shapes, device)


def _fit(cell: Transfer, task: Classification, shapes: Shapes, device: torch.device) -> Fitted:
    assert isinstance(cell.schedule, Schedule)
    history = train(task, shapes, cell.schedule, cell.encoder.seed, device)
    task.eval()
    return Fitted(lambda scored: infer(task.logits, scored, device).argmax(1), history)
