"""All that a plugin's backbone or strategy imports. docs/extending.md describes each name.

These names are kept from release to release. Those of other modules may move.
"""

from pointtransfer.models.backbone import Coarse, Decoder, Features
from pointtransfer.models.default_heads import WithDefaultHeads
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


class Backbone(WithDefaultHeads):
    """Needs only `widths` and `layers`: the default classifier and decoder fit any network."""
