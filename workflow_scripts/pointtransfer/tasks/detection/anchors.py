"""PV-RCNN's first stage: a class, a box and a direction for each anchor of the bird's-eye map."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from pointtransfer.models.lidar_voxels import Area
from pointtransfer.models.units import Linear
from pointtransfer.ops.boxes import suppress
from pointtransfer.ops.linear import mixed_linear
from pointtransfer.tasks.detection import residuals
from pointtransfer.tasks.detection.bev import VOXELS_A_CELL, map_shape
from pointtransfer.tasks.detection.detector import Term
from pointtransfer.training.finite import require_finite
from pointtransfer.transforms.scene_batch import Scenes


class Kind(NamedTuple):
    size: tuple[float, float, float]
    bottom: float
    positive_from: float  # bird's-eye IoU
    negative_below: float


KINDS = {
    "Car": Kind((3.9, 1.6, 1.56), -1.78, 0.6, 0.45),
    "Pedestrian": Kind((0.8, 0.6, 1.73), -0.6, 0.5, 0.35),
    "Cyclist": Kind((1.76, 0.6, 1.73), -0.6, 0.5, 0.35),
}
YAWS = (0.0, 1.57)
FIRST_CHANCE = 0.01
DIRECTION_START = math.pi / 4  # few objects point that way, so few lie on a bin's edge
NEGATIVE, IGNORED = -1, -2


class Guesses(NamedTuple):
    """Each is (batch, anchors, ...)."""

    logits: Tensor
    residuals: Tensor
    directions: Tensor


class AnchorHead(nn.Module):
    anchors: Tensor  # (x, y, kinds, yaws, 7)

    def __init__(self, inputs: int, area: Area) -> None:
        super().__init__()
        self.register_buffer("anchors", lay_anchors(area), persistent=False)
        each = len(KINDS) * len(YAWS)
        self.classes, self.directions = Linear(inputs, each * len(KINDS)), Linear(inputs, each * 2)
        self.boxes = residuals.residual_map(inputs, each * 7)
        nn.init.constant_(self.classes.bias, -math.log(1 / FIRST_CHANCE - 1))

    def forward(self, cells: Tensor) -> Guesses:
        maps = self.classes, self.boxes, self.directions
        # One product reads the wide map once, and its gradient needs no summing.
        weight, bias = (torch.cat([getattr(m, name) for m in maps]) for name in ("weight", "bias"))
        parts = mixed_linear(cells, weight, bias).split([m.out_features for m in maps], 3)
        return Guesses(
            *(part.reshape(len(cells), self.anchors[..., 0].numel(), -1) for part in parts)
        )

    def terms(self, guesses: Guesses, scenes: Scenes) -> dict[str, Term]:
        """Each scene is divided by its own number of positives."""
        matched = torch.stack([match(self.anchors, *truth).flatten() for truth in scenes.truths()])
        scene, anchor = (matched >= 0).nonzero().unbind(1)
        boxes, labels = (own[scene, matched[scene, anchor]] for own in scenes[1:])
        is_true = torch.zeros_like(guesses.logits, dtype=torch.bool)
        is_true[scene, anchor, labels] = True
        classes = (residuals.focal(guesses.logits, is_true).sum(2) * (matched != IGNORED)).sum(1)

        wanted = residuals.encode(boxes, self.anchors.view(-1, 7)[anchor])
        errors = guesses.residuals[scene, anchor] - wanted
        of_box = residuals.smooth(torch.cat([errors[:, :6], errors[:, 6:].sin()], 1)).sum(1)
        of_direction = functional.cross_entropy(
            guesses.directions[scene, anchor], direction_of(boxes[:, 6]), reduction="none"
        )
        zeros, positives = torch.zeros_like(classes), (matched >= 0).sum(1).clamp(min=1)
        sums = {
            "anchor_class": classes,
            "anchor_box": zeros.index_add(0, scene, of_box),
            "direction": zeros.index_add(0, scene, of_direction),
        }
        return {name: Term(total / positives, zeros + 1) for name, total in sums.items()}

    @torch.no_grad()
    def propose(
        self, guesses: Guesses, among: int, most: int, overlap: float
    ) -> list[tuple[Tensor, Tensor]]:
        """Each scene's best boxes and their labels, after suppression."""
        proposals = []
        for logits, offsets, directions in zip(*guesses, strict=True):
            scores, best = logits.amax(1).topk(min(among, len(logits)))
            boxes = residuals.decode(offsets[best], self.anchors.view(-1, 7)[best])
            require_finite(scores, boxes)
            folded = (boxes[:, 6] - DIRECTION_START) % math.pi
            boxes[:, 6] = DIRECTION_START + folded + math.pi * directions[best].argmax(1)
            kept = suppress(boxes.cpu().numpy(), scores.cpu().numpy(), overlap, most=most)
            proposals.append((boxes[kept], logits[best[kept]].argmax(1)))
        return proposals


def lay_anchors(area: Area) -> Tensor:
    """(x, y, classes, yaws, 7) boxes, in metres and radians."""
    cell, shape = VOXELS_A_CELL * area.voxel, map_shape(area)
    of_cell = [
        [[0, 0, kind.bottom + kind.size[2] / 2, *kind.size, yaw] for yaw in YAWS]
        for kind in KINDS.values()
    ]
    anchors = torch.tensor(of_cell).repeat(*shape, 1, 1, 1)
    xs, ys = (area.corner[axis] + cell * (torch.arange(shape[axis]) + 0.5) for axis in (0, 1))
    anchors[..., 0], anchors[..., 1] = xs.view(-1, 1, 1, 1), ys.view(-1, 1, 1)
    return anchors


def direction_of(yaws: Tensor) -> Tensor:
    """0 or 1: the half-turn in which each angle, in radians, lies."""
    return ((yaws - DIRECTION_START) % (2 * math.pi) >= math.pi).long()


def match(anchors: Tensor, boxes: Tensor, labels: Tensor) -> Tensor:
    """For each anchor: the number of its box, NEGATIVE or IGNORED."""
    matched = torch.full(anchors.shape[:-1], NEGATIVE, device=anchors.device)
    for label, kind in enumerate(KINDS.values()):
        own = (labels == label).nonzero()[:, 0]
        if not len(own):
            continue
        # Snapped to the axes, an overlap is a length along x times a length along y.
        sides, true_sides = _snapped(anchors[0, 0, label]), _snapped(boxes[own])
        along_x, along_y = (
            _shared_length(line[:, None, None], sides[:, [a]], boxes[own, a], true_sides[:, a])
            for a, line in enumerate((anchors[:, 0, 0, 0, 0], anchors[0, :, 0, 0, 1]))
        )
        x, y = ((along_x.amax(1) > 0).float() @ (along_y.amax(1) > 0).float().T).nonzero().T
        if not len(x):
            continue
        shared = along_x[x] * along_y[y]
        ious = shared / (sides.prod(1, keepdim=True) + true_sides.prod(1) - shared)
        best, nearest = ious.max(2)
        is_a_boxs_best = ((ious == ious.amax((0, 1))) & (ious > 0)).any(2)
        others = torch.where(best < kind.negative_below, NEGATIVE, IGNORED)
        matched[x, y, label] = own[nearest].where(
            (best >= kind.positive_from) | is_a_boxs_best, others
        )
    return matched


def _snapped(boxes: Tensor) -> Tensor:
    """The sides along x and y, with the yaw at its nearest axis."""
    lies_along_y = boxes[:, 6:].sin().abs() > boxes[:, 6:].cos().abs()
    return boxes[:, [4, 3]].where(lies_along_y, boxes[:, 3:5])


def _shared_length(centre: Tensor, side: Tensor, other_centre: Tensor, other: Tensor) -> Tensor:
    """In a form that is exactly equal for all anchors that hold a box, or that it holds."""
    reach = (side + other) / 2 - (centre - other_centre).abs()
    return reach.minimum(side.minimum(other)).clamp(min=0)
