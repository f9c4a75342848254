"""Backbones by name."""

from pointtransfer.errors import UserError, unknown
from pointtransfer.models.backbone import Backbone
from pointtransfer.study import components


def build_backbone(name: str, width: float = 1.0) -> Backbone:
    """An untrained encoder, mapping (batch, points, 3) to (batch, features).

    `width` multiplies every channel count; 1 is the published network.
    """
    if name not in components.NETWORKS:
        raise UserError(unknown("backbone", name, components.NETWORKS))
    return components.load(components.NETWORKS[name])(width)
