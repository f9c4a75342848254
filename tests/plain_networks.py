"""The encoders written the obvious way, on torch.nn, reading their weights from ours."""

import copy
from itertools import product

import torch
from torch import nn
from torch.nn import functional

from plain_ptv3 import ptv3_feature, ptv3_layers
from pointtransfer.models.minkowski import SparseUnit
from pointtransfer.models.patches import Patching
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


def ball(centres, xyz, radius, k):
    count = xyz.shape[1]
    is_inside = (centres[:, :, None] - xyz[:, None]).square().sum(-1) < radius**2
    first = functional.pad(torch.arange(count).where(is_inside, count), (0, k), value=count)
    first = first.topk(k, largest=False).values
    return first.where(first < count, first[..., :1])


def mapped(linear, rows):
    return functional.linear(rows, linear.weight, linear.bias)


def pointnext_levels(net, xyz):
    k, growth = net.grouping(xyz.shape[1])
    levels = [(xyz, mapped(net.stem, xyz))]
    for stage, radius in zip(net.stages, net.radii, strict=True):
        xyz, rows = levels[-1]
        picks = farthest(xyz, max(1, xyz.shape[1] // net.stride))
        centres = pick(xyz, picks)
        around = ball(centres, xyz, radius * growth, k)
        offsets = (pick(xyz, around) - centres[:, :, None]) / (radius * growth)
        hidden = stage.group.first(torch.cat([offsets, pick(rows, around)], -1))
        peaks = stage.group.last.normalised(hidden).amax(2)
        levels.append((centres, (peaks + mapped(stage.shortcut, pick(rows, picks))).relu()))
    return levels


def pointnext_layers(net, points):
    levels = pointnext_levels(net, points)
    return [*(rows for _, rows in levels), net.last[1](net.last[0](torch.cat(levels[-1], -1)))]


def pointnext_decoded(net, decoder, points):
    *levels, (coarse, rows) = pointnext_levels(net, points)
    for (first, second), (fine, own) in zip(decoder.steps, reversed(levels), strict=True):
        around = neighbours(fine, coarse, 3)
        weights = 1 / ((pick(coarse, around) - fine[:, :, None]).norm(dim=-1, keepdim=True) + 1e-8)
        spread = (pick(rows, around) * weights).sum(2) / weights.sum(2)
        coarse, rows = fine, second(first(torch.cat([own, spread], -1)))
    return decoder.last[0](rows)


def mlp(layers, rows):
    return mapped(layers[2], functional.gelu(mapped(layers[0], rows)))


def transformer_block(block, tokens):
    qkv = mapped(block.qkv, block.before_attention(tokens)).unflatten(2, (3, 6, -1))
    attended = functional.scaled_dot_product_attention(*qkv.permute(2, 0, 3, 1, 4))
    tokens = tokens + mapped(block.mix, attended.transpose(1, 2).flatten(2))
    return tokens + mlp(block.mlp, block.before_mlp(tokens))


def patch_tokens(tokeniser, offsets):
    rows = mapped(tokeniser.widen, tokeniser.first(offsets))
    rows = torch.cat([rows.amax(2, keepdim=True).expand_as(rows), rows], -1)
    return mapped(tokeniser.last, tokeniser.second(rows)).amax(2)


def point_vit_tokens(net, points):
    """Of each layer, with the class token first. No branch is dropped."""
    count, size = Patching.of(net, points.shape[1])
    centres = pick(points, farthest(points, count))
    offsets = pick(points, neighbours(centres, points, size)) - centres[:, :, None]
    tokens, positions = (
        torch.cat([first.expand(len(points), 1, -1), others], 1)
        for first, others in [
            (net.class_token, patch_tokens(net.tokeniser, offsets)),
            (net.class_position, mlp(net.position, centres)),
        ]
    )
    layers = [tokens]
    for block in net.blocks:
        layers.append(transformer_block(block, layers[-1] + positions))
    return [*layers[:-1], net.norm(layers[-1])]


def point_vit_layers(net, points):
    return [tokens[:, 1:] for tokens in point_vit_tokens(net, points)]


def mae_loss(net, strategy, seen, hidden):
    """Both are (batch, patches, 1 + points, 3), with each patch's centre first."""
    tokens = patch_tokens(net.tokeniser, seen[:, :, 1:] - seen[:, :, :1])
    positions = mlp(net.position, seen[:, :, 0])
    for block in net.blocks:
        tokens = transformer_block(block, tokens + positions)
    tokens = torch.cat([net.norm(tokens), strategy.mask_token.expand(*hidden.shape[:2], -1)], 1)
    positions = mlp(strategy.position, torch.cat([seen, hidden], 1)[:, :, 0])
    for block in strategy.blocks:
        tokens = transformer_block(block, tokens + positions)
    drawn = mapped(strategy.draw, strategy.norm(tokens[:, seen.shape[1] :])).unflatten(2, (-1, 3))
    wanted = hidden[:, :, 1:] - hidden[:, :, :1]
    squared = (drawn[:, :, :, None] - wanted[:, :, None]).square().sum(-1)
    return squared.amin(2).mean() + squared.amin(3).mean()


def without_dropout(network):
    for module in network.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0
    return network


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
    "pointnext": pointnext_layers,
    "point_vit": point_vit_layers,
    "ptv3": ptv3_layers,
}


def global_feature(name, net, points):
    if name == "ptv3":
        return ptv3_feature(net, points)
    if name == "minkowski":
        return minkowski_feature(net, points)
    if name == "point_vit":
        tokens = point_vit_tokens(net, points)[-1]
        return torch.cat([tokens[:, 0], tokens[:, 1:].amax(1)], 1)
    return LAYERS[name](net, points)[-1].amax(1)
