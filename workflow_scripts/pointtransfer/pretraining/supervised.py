"""Supervised pre-training: classify the source's shapes."""

from torch import Tensor
from torch.nn import functional

from pointtransfer.data.batches import Batch
from pointtransfer.models.backbone import Backbone, Features
from pointtransfer.pretraining.strategy import Strategy, posed


class Supervised(Strategy):
    def __init__(self, encoder: Backbone, classes: int) -> None:
        super().__init__(encoder, classes)
        self.head = encoder.head(classes)

    def views(self, batch: Batch) -> Batch:
        return posed(batch)

    def forward(self, features: Features, views: Batch) -> Tensor:
        return functional.cross_entropy(self.head(features.pooled[self.last_layer]), views.labels)
