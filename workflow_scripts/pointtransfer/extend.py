"""All that a plugin's backbone or strategy imports. docs/extending.md describes each name.

These names are kept from release to release. Those of other modules may move.
"""

from torch import nn

from pointtransfer.models import backbone, heads
from pointtransfer.models.backbone import Coarse, Decoder, Features
from pointtransfer.models.units import Linear, Unit
from pointtransfer.ops.neighbours import nearest, take
from pointtransfer.ops.sampling import farthest, interpolate
from pointtransfer.pretraining.losses import chamfer
from pointtransfer.pretraining.strategy import Source, Strategy, posed, two_views
from pointtransfer.transforms.augment import crop, keep, transform
from pointtransfer.transforms.batch import Batch

__all__ = [
    "Backbone",
    "Batch",
    "Coarse",
    "Decoder",
    "Features",
    "Linear",
    "Source",
    "Strategy",
    "Unit",
    "chamfer",
    "crop",
    "farthest",
    "interpolate",
    "keep",
    "nearest",
    "posed",
    "take",
    "transform",
    "two_views",
]


class Backbone(backbone.Backbone):
    """Needs only `widths` and `layers`: this classifier and this decoder fit any network."""

    def head(self, classes: int) -> nn.Module:
        return heads.leaky_classifier(self, classes)

    def decoder(self, dropout: float = 0.0) -> Decoder:
        reads = tuple(sorted({1, (self.depth + 1) // 2, self.depth}))
        return heads.SpreadDecoder(self, reads, (256, 256, 128), dropout)
