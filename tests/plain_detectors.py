"""The detectors' parts written the obvious way, a point or a box at a time."""

import math

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from plain_networks import plain_copy
from pointtransfer.ops.boxes import bev_iou
from pointtransfer.tasks.detection.anchors import IGNORED, KINDS, NEGATIVE


def abstraction(plain, xyz, rows, centres):
    """`plain` is the `plain_copy` of a set abstraction."""
    groups = []
    for cloud, own, centre in (
        (x, r, c) for x, r, cs in zip(xyz, rows, centres, strict=True) for c in cs
    ):
        near = ((cloud - centre).norm(dim=1) < plain.radius).nonzero()[: plain.k, 0].tolist()
        near += near[:1] * (plain.k - len(near))
        group = torch.cat([(cloud[near] - centre) / plain.unit_length, own[near]], 1)
        groups.append(group if near else group.new_zeros(plain.k, group.shape[1]))
    values = torch.stack(groups)
    for unit in (plain.first, *plain.between, plain.last):
        values = unit(values)
    return values.max(1).values.unflatten(0, centres.shape[:2])


def farthest(cloud, count):
    picks = [0]
    while len(picks) < count:
        picks.append(int(torch.cdist(cloud, cloud[picks]).amin(1).argmax()))
    return cloud[picks]


def pointnet2(network, points):
    plain, passed = plain_copy(network), [(points, points[..., :0])]
    for number, stage in enumerate(plain.stages):
        xyz, rows = passed[-1]
        centres = torch.stack([farthest(c, points.shape[1] // 4 // 2**number) for c in xyz])
        passed.append((centres, abstraction(stage, xyz, rows, centres)))
    xyz, rows = passed[4]
    for step, (fine, own) in zip(plain.returns, (passed[3], passed[2]), strict=True):
        distances, nearest = (fine[:, :, None] - xyz[:, None]).norm(dim=3).topk(3, largest=False)
        weights = functional.normalize(1 / (distances + 1e-8), p=1, dim=2)
        spread = torch.stack([r[n] for r, n in zip(rows, nearest, strict=True)])
        xyz, rows = fine, torch.cat([(spread * weights[..., None]).sum(2), own], 2)
        for unit in step:
            rows = unit(rows)
    return plain, rows


def dense_lidar_backbone(network, grid, occupied):
    """On (batch, 4, x, y, z): each layer's occupied voxels, and their rows."""
    entries = [
        ((3, 3, 3), 1, 1),
        ((3, 3, 3), 2, 1),
        ((3, 3, 3), 2, 1),
        ((3, 3, 3), 2, (1, 1, 0)),
        ((1, 1, 3), (1, 1, 2), 0),
    ]
    for number, (stage, entry) in enumerate(zip(network.stages, entries, strict=True)):
        if number:
            reach = torch.ones(1, 1, *entry[0])
            occupied = (
                functional.conv3d(occupied[:, None].float(), reach, None, *entry[1:])[:, 0] > 0
            )
        for unit in (stage.entry, *stage.following):
            kernel, stride, padding = entry if unit is stage.entry else entries[0]
            weight = unit.weight.unflatten(0, kernel).permute(4, 3, 0, 1, 2)
            mapped = functional.conv3d(grid, weight, None, stride, padding).movedim(1, -1)
            norm = unit.norm
            rows = nn.functional.batch_norm(
                mapped[occupied], None, None, norm.weight, norm.bias, True, eps=1e-3
            ).relu()
            grid = torch.zeros_like(mapped).index_put((occupied,), rows).movedim(-1, 1)
        yield occupied.nonzero(), rows


def matched_anchors(anchors, boxes, labels):
    def snapped(boxes):
        boxes = boxes.double().numpy().copy()
        boxes[:, 6] = np.round(boxes[:, 6] / (math.pi / 2)) * (math.pi / 2)
        return boxes

    matched = np.full(anchors.shape[:-1], NEGATIVE)
    for label, kind in enumerate(KINDS.values()):
        own = np.flatnonzero(labels == label)
        ious = bev_iou(snapped(anchors[:, :, label].reshape(-1, 7)), snapped(boxes[own]))
        for place, row in zip(np.ndindex(matched[:, :, label].shape), ious, strict=True):
            is_best = ((row > 0) & (row > ious.max(0) - 1e-9)).any()
            if is_best or row.max(initial=0) >= kind.positive_from:
                matched[:, :, label][place] = own[row.argmax()]
            elif row.max(initial=0) >= kind.negative_below:
                matched[:, :, label][place] = IGNORED
    return matched
