"""PV-RCNN's second stage: a grid in each proposal pools keypoints, for a confidence and a box."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pointtransfer.models.lidar_backbone import LidarBackbone
from pointtransfer.models.units import Chain, Linear, Unit
from pointtransfer.ops.boxes import iou_3d
from pointtransfer.tasks.detection import residuals
from pointtransfer.tasks.detection.detector import Term
from pointtransfer.tasks.detection.keypoints import TwoRadii
from pointtransfer.transforms.scene_poses import step_generator

GRID = 6
DROPOUT = 0.3
FOREGROUND_FROM, HARD_FROM, HARD_SHARE = 0.55, 0.1, 0.8


class Refinement(nn.Module):
    def __init__(self, encoder: LidarBackbone, inputs: int) -> None:
        super().__init__()
        self.pool = TwoRadii((0.8, 1.6), (16, 16), inputs, encoder.scaled(64))
        hidden = encoder.scaled(256)

        def two_units(inputs: int) -> Chain:
            return Chain(Unit(inputs, hidden), nn.Dropout(DROPOUT), Unit(hidden, hidden))

        self.trunk = two_units(GRID**3 * self.pool.width)
        self.confidence = nn.Sequential(two_units(hidden), Linear(hidden, 1))
        self.box = nn.Sequential(two_units(hidden), residuals.residual_map(hidden, 7))

    def forward(self, xyz: Tensor, rows: Tensor, proposals: Tensor) -> tuple[Tensor, Tensor]:
        """For (batch, proposals, 7): the logits of their confidence, and their residuals."""
        shares = (torch.arange(GRID).to(xyz) + 0.5) / GRID - 0.5
        pooled = self.pool(xyz, rows, residuals.lattice(proposals, shares).flatten(1, 2))
        trunk = self.trunk(pooled.view(-1, GRID**3 * self.pool.width))
        logits, offsets = self.confidence(trunk), self.box(trunk)
        return logits.view(proposals.shape[:2]), offsets.view(proposals.shape)


def sample_proposals(
    proposed: tuple[Tensor, Tensor], truth: tuple[Tensor, Tensor], count: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Of one scene's boxes and labels: `count` proposals, their best true boxes, and the IoUs."""
    (proposals, kinds), (boxes, labels) = proposed, truth
    if not len(boxes):  # any box will do, of no class
        boxes, labels = proposals[:1], kinds.new_full([1], -1)
    ious = torch.from_numpy(iou_3d(proposals.cpu().numpy(), boxes.cpu().numpy())).to(proposals)
    best, nearest = (ious * (kinds[:, None] == labels)).max(1)
    picks = torch.from_numpy(balanced(best.cpu().numpy(), count, step_generator())).to(kinds)
    return proposals[picks], boxes[nearest[picks]], best[picks]


def balanced(ious: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Up to half foreground; of the rest, mostly near misses. A kind that is short is made up."""
    kinds = np.digitize(ious, [HARD_FROM, FOREGROUND_FROM])
    easy, hard, foreground = (random.permutation(np.flatnonzero(kinds == k)) for k in range(3))
    positives = min(count // 2, len(foreground)) if len(easy) + len(hard) else count
    rest = count - positives
    misses = min(int(HARD_SHARE * rest), len(hard)) if len(easy) else rest
    wanted = (foreground, positives), (hard, misses), (easy, rest - misses)
    return np.concatenate([np.resize(*pair) for pair in wanted])


def refined(offsets: Tensor, proposals: Tensor) -> Tensor:
    """(..., 7) boxes, from offsets in each proposal's own frame."""
    own = residuals.decode(offsets, _at_origin(proposals))
    centres = proposals[..., :3] + residuals.turned(own[..., :3], proposals[..., 6])
    return torch.cat([centres, own[..., 3:6], own[..., 6:] + proposals[..., 6:]], -1)


def wanted_offsets(boxes: Tensor, proposals: Tensor) -> Tensor:
    """In the proposal's own frame. A box that faces the other way is turned round."""
    centres = residuals.turned(boxes[..., :3] - proposals[..., :3], -proposals[..., 6])
    yaws = (boxes[..., 6:] - proposals[..., 6:] + math.pi / 2) % math.pi - math.pi / 2
    return residuals.encode(torch.cat([centres, boxes[..., 3:6], yaws], -1), _at_origin(proposals))


def refinement_terms(
    logits: Tensor, offsets: Tensor, proposals: Tensor, boxes: Tensor, ious: Tensor
) -> dict[str, Term]:
    confidence = functional.binary_cross_entropy_with_logits(
        logits, (2 * ious - 0.5).clamp(0, 1), reduction="none"
    )
    of_box = residuals.smooth(offsets - wanted_offsets(boxes, proposals)).sum(2)
    ends, half_turn = boxes.new_tensor([-0.5, 0.5]), boxes.new_tensor([0] * 6 + [math.pi])
    corners = residuals.lattice(refined(offsets, proposals), ends)
    gaps = (corners - residuals.lattice(torch.stack([boxes, boxes + half_turn]), ends)).norm(dim=-1)
    is_foreground = ious >= FOREGROUND_FROM
    return {
        "confidence": Term.over(confidence, torch.ones_like(is_foreground)),
        "refined_box": Term.over(of_box, is_foreground),
        "corners": Term.over(residuals.smooth(gaps.amin(0), 1.0).mean(2), is_foreground),
    }


def _at_origin(boxes: Tensor) -> Tensor:
    return boxes * boxes.new_tensor([0, 0, 0, 1, 1, 1, 0])
