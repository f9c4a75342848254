"""An encoder that was trained with another axis up. Like any other, it is given z-up clouds."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from pointtransfer.models.backbone import Backbone, Features


def expect_up(encoder: Backbone, up: str) -> None:
    """From now on it turns each cloud first. Its weights and their names stay as they are."""
    if up != "z":
        vars(encoder)["encode"] = partial(_encode_turned, encoder, up)


def from_z_up(points: Tensor, up: str) -> Tensor:
    """Undoes `data.sampling.turn_upright` on (..., 3 or more) points, with no rounding."""
    x, y, z, *others = points.unbind(-1)
    return torch.stack([*{"x": (z, y, -x), "y": (x, z, -y)}[up], *others], -1)


def _encode_turned(
    encoder: Backbone, up: str, points: Tensor, *layers: Any, **options: Any
) -> Features:
    return type(encoder).encode(encoder, from_z_up(points, up), *layers, **options)
