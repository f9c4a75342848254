"""The encoders written the obvious way, on torch.nn, reading their weights from ours."""

import copy
from itertools import product

import torch
from torch import nn
from torch.nn import functional

from pointtransfer.models.minkowski import SparseUnit
from pointtransfer.models.units import Unit


class PlainUnit(nn.Module):
    def __init__(self, unit):
        super().__init__()
        self.linear = nn.Linear(*unit.linear.weight.T.shape, bias=unit.linear.bias is not None)
        self.norm = nn.BatchNorm1d(unit.linear.out_features)
        self.to(unit.linear.weight.dtype).load_state_dict(unit.state_dict())
        self.slope = unit.slope

    def forward(self, rows):
        return functional.leaky_relu(self.normalised(rows), self.slope)

    def normalised(self, rows):
        return self.norm(self.linear(rows).flatten(0, -2)).unflatten(0, rows.shape[:-1])


class PlainSparseUnit(nn.Module):
    """Voxels are (cloud, x, y, z) tuples, all in units of the finest level."""

    def __init__(self, unit):
        super().__init__()
        self.weight = nn.Parameter(torch.empty_like(unit.weight))
        self.norm = nn.BatchNorm1d(unit.weight.shape[2])
        self.to(unit.weight.dtype).load_state_dict(unit.state_dict())

    def forward(self, rows, sources, targets, steps):
        row_of = {voxel: row for row, voxel in enumerate(sources)}
        index = [
            [row_of.get((cloud, x + i, y + j, z + k), -1) for i, j, k in product(steps, repeat=3)]
            for cloud, x, y, z in targets
        ]
        around = functional.pad(rows, (0, 0, 0, 1))[torch.tensor(index)]
        return self.norm(torch.einsum("vki,kio->vo", around, self.weight))


def plain_copy(module):
    """The same tree of weights, with each unit replaced. It is run by the functions below."""
    if isinstance(module, Unit):
        return PlainUnit(module)
    if isinstance(module, SparseUnit):
        return PlainSparseUnit(module)
    copied = copy.deepcopy(module)
    for name, child in module.named_children():
        setattr(copied, name, plain_copy(child))
    return copied


def pick(rows, index):
    return torch.stack([cloud[own] for cloud, own in zip(rows, index, strict=True)])


def neighbours(queries, points, k):
    return (queries[:, :, None] - points[:, None]).square().sum(-1).argsort(-1)[..., :k]


def farthest(xyz, count):
    picks = torch.zeros(len(xyz), 1, dtype=torch.int64)
    while picks.shape[1] < count:
        gaps = (xyz[:, :, None] - pick(xyz, picks)[:, None]).norm(dim=-1).amin(2)
        picks = torch.cat([picks, gaps.argmax(1, keepdim=True)], 1)
    return picks


def edge_inputs(rows):
    around = pick(rows, neighbours(rows, rows, 20))
    centre = rows[:, :, None].expand_as(around)
    return torch.cat([around - centre, centre], -1)


def groups(xyz, rows, k):
    picks = farthest(xyz, max(1, xyz.shape[1] // 2))
    around = pick(rows, neighbours(pick(xyz, picks), xyz, k))
    centre = pick(rows, picks)[:, :, None].expand_as(around)
    return pick(xyz, picks), around - centre, centre


def pointnet_layers(net, points):
    layers = [points]
    for unit in [*net.trunk, net.last]:
        layers.append(unit(layers[-1]))
    return layers[1:]


def dgcnn_layers(net, points):
    edges1 = net.blocks[0].first(edge_inputs(points))
    x1 = net.blocks[0].second(edges1).amax(2)
    edges3 = net.blocks[1].first(edge_inputs(x1))
    x2 = net.blocks[1].second(edges3).amax(2)
    x3 = net.blocks[2].first(edge_inputs(x2)).amax(2)
    return [edges1.amax(2), x1, edges3.amax(2), x2, x3, net.last(torch.cat([x1, x2, x3], -1))]


def pointmlp_layers(net, xyz):
    def residuals(blocks, rows):
        for block in blocks:
            rows = (rows + block.branch[1].normalised(block.branch[0](rows))).relu()
        return rows

    layers = [net.embed(xyz)]
    for stage in net.stages:
        xyz, offset, centre = groups(xyz, layers[-1], 24)
        offset = offset / (offset.std((1, 2, 3), keepdim=True) + 1e-5) * stage.scale + stage.shift
        local = residuals(stage.local, stage.entry(torch.cat([offset, centre], -1)))
        layers.append(residuals(stage.mix, local.amax(2)))
    return layers


def pct_layers(net, xyz):
    layers = [net.embed[0](xyz)]
    layers.append(net.embed[1](layers[0]))
    for down in net.downs:
        xyz, offset, centre = groups(xyz, layers[-1], 32)
        layers.append(down.second(down.first(torch.cat([offset, centre], -1))).amax(2))
    layers.append(net.entry[1](net.entry[0](layers[-1])))
    for attention in net.attentions:
        rows = layers[-1]
        keys = rows @ attention.key.weight.T
        values = rows @ attention.value.weight.T + attention.value.bias
        weights = (keys @ keys.mT).softmax(2)
        weights = weights / (weights.sum(1, keepdim=True) + 1e-9)
        layers.append(rows + attention.out(rows - torch.einsum("bij,bic->bjc", weights, values)))
    return [*layers, net.last(torch.cat([*layers[5:], layers[3]], -1))]


def voxels_at(points, stride):
    """The occupied voxels, and the (batch, points) place of each point among them."""
    corners = ((points[..., :3] / 0.1).floor().long() // stride * stride).tolist()
    held = [[(cloud, *corner) for corner in own] for cloud, own in enumerate(corners)]
    voxels = list({voxel for own in held for voxel in own})
    return voxels, torch.tensor([[voxels.index(voxel) for voxel in own] for own in held])


def sparse_blocks(blocks, rows, voxels, stride):
    around = voxels, voxels, (-stride, 0, stride)
    for block in blocks:
        branch = block.second(block.first(rows, *around).relu(), *around)
        shortcut = block.shortcut(rows, voxels, voxels, [0]) if block.shortcut else rows
        rows = (branch + shortcut).relu()
    return rows


def minkowski_levels(net, points):
    voxels, holder = voxels_at(points, 1)
    inputs = points[..., 3:] if points.shape[2] == 6 else points
    rows = torch.stack([inputs[holder == row].mean(0) for row in range(len(voxels))])
    levels = [(net.stem(rows, voxels, voxels, (-1, 0, 1)).relu(), voxels, holder)]
    for down, stride in zip(net.downs, (2, 4, 8, 16), strict=True):
        voxels, holder = voxels_at(points, stride)
        rows = down.entry(*levels[-1][:2], voxels, (0, stride // 2)).relu()
        levels.append((sparse_blocks(down.blocks, rows, voxels, stride), voxels, holder))
    return levels


def minkowski_layers(net, points):
    return [rows[holder] for rows, _, holder in minkowski_levels(net, points)]


def minkowski_feature(net, points):
    levels = minkowski_levels(net, points)
    clouds = [[rows[own.unique()] for own in holder] for rows, _, holder in levels]
    pools = [lambda rows: rows.amax(0), lambda rows: rows.mean(0)]
    return torch.cat([torch.stack([*map(pool, level)]) for pool in pools for level in clouds], 1)


def minkowski_decoded(net, decoder, points):
    levels = minkowski_levels(net, points)
    rows, coarse, _ = levels.pop()
    for up, stride in zip(decoder.ups, (8, 4, 2, 1), strict=True):
        skip, fine, holder = levels.pop()
        joined = torch.cat([up.entry(rows, coarse, fine, (0, -stride)).relu(), skip], 1)
        rows, coarse = sparse_blocks(up.blocks, joined, fine, stride), fine
    return rows[holder]


LAYERS = {
    "pointnet": pointnet_layers,
    "dgcnn": dgcnn_layers,
    "pointmlp": pointmlp_layers,
    "minkowski": minkowski_layers,
    "pct": pct_layers,
}


def global_feature(name, net, points):
    if name == "minkowski":
        return minkowski_feature(net, points)
    return LAYERS[name](net, points)[-1].amax(1)
