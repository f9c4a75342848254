"""What PV-RCNN's stages share: boxes relative to other boxes, and the losses on them."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pointtransfer.models.units import Linear

FOCAL_ALPHA, FOCAL_GAMMA = 0.25, 2
SMOOTH_BELOW = 1 / 9
_MOST_LOG_RATIO = 5  # so that a wild output still gives a finite box


def encode(boxes: Tensor, bases: Tensor) -> Tensor:
    """(..., 7) residuals of boxes against bases. `decode` is the inverse."""
    offsets = (boxes[..., :3] - bases[..., :3]) / _units(bases)
    ratios = boxes[..., 3:6].clamp(min=1e-5) / bases[..., 3:6]
    return torch.cat([offsets, ratios.log(), boxes[..., 6:] - bases[..., 6:]], -1)


def decode(residuals: Tensor, bases: Tensor) -> Tensor:
    centres = bases[..., :3] + residuals[..., :3] * _units(bases)
    sizes = bases[..., 3:6] * residuals[..., 3:6].clamp(-_MOST_LOG_RATIO, _MOST_LOG_RATIO).exp()
    return torch.cat([centres, sizes, bases[..., 6:] + residuals[..., 6:]], -1)


def turned(xyz: Tensor, yaws: Tensor) -> Tensor:
    """(..., 3) points, rotated about z by angles in radians."""
    (x, y, z), cos, sin = xyz.unbind(-1), yaws.cos(), yaws.sin()
    return torch.stack([cos * x - sin * y, sin * x + cos * y, z], -1)


def lattice(boxes: Tensor, shares: Tensor) -> Tensor:
    """(..., len(shares)^3, 3): the points at these shares of each side from a box's centre."""
    boxes = boxes[..., None, :]
    own = torch.cartesian_prod(shares, shares, shares) * boxes[..., 3:6]
    return boxes[..., :3] + turned(own, boxes[..., 6])


def focal(logits: Tensor, is_true: Tensor) -> Tensor:
    signed = logits.where(is_true, -logits)
    balance = torch.where(is_true, FOCAL_ALPHA, 1 - FOCAL_ALPHA)
    return -balance * (-signed).sigmoid() ** FOCAL_GAMMA * functional.logsigmoid(signed)


def smooth(errors: Tensor, below: float = SMOOTH_BELOW) -> Tensor:
    return functional.smooth_l1_loss(errors, torch.zeros_like(errors), reduction="none", beta=below)


def residual_map(inputs: int, outputs: int) -> Linear:
    """It starts near zero, so that the first boxes are their bases."""
    last = Linear(inputs, outputs)
    nn.init.normal_(last.weight, std=0.001)
    nn.init.zeros_(last.bias)
    return last


def _units(bases: Tensor) -> Tensor:
    diagonal = bases[..., 3].hypot(bases[..., 4])
    return torch.stack([diagonal, diagonal, bases[..., 5]], -1)
