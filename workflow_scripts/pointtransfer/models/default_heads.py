"""The classifier and the decoder of a backbone that brings none of its own."""

from torch import nn

from pointtransfer.models import heads
from pointtransfer.models.backbone import Backbone, Decoder


class WithDefaultHeads(Backbone):
    def head(self, classes: int) -> nn.Module:
        return heads.leaky_classifier(self, classes)

    def decoder(self, dropout: float = 0.0) -> Decoder:
        located = self.located_layers
        reads = {located[0], located[(len(located) - 1) // 2], located[-1]}
        return heads.SpreadDecoder(self, tuple(sorted(reads)), (256, 256, 128), dropout)
