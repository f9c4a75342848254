"""Supervised pre-training: classify the source's shapes."""

from torch import Tensor
from torch.nn import functional

from pointtransfer.models.backbone import Backbone
from pointtransfer.pretraining.strategy import Source, Strategy, posed
from pointtransfer.transforms.batch import Batch


class Supervised(Strategy):
    def __init__(self, encoder: Backbone, source: Source) -> None:
        super().__init__(encoder, source)
        self.head = encoder.head(source.classes)

    def views(self, batch: Batch) -> Batch:
        return posed(batch, self.magnitudes)

    def forward(self, outputs: list[Tensor], views: Batch) -> Tensor:
        return functional.cross_entropy(self.head(*outputs), views.labels)
