"""The encoders written the obvious way, on torch.nn, reading their weights from ours."""

import torch
from torch import nn
from torch.nn import functional


class PlainUnit(nn.Module):
    def __init__(self, unit):
        super().__init__()
        self.linear = nn.Linear(unit.linear.in_features, unit.linear.out_features, bias=False)
        self.norm = nn.BatchNorm1d(unit.linear.out_features)
        self.to(unit.linear.weight.dtype).load_state_dict(unit.state_dict())
        self.slope = unit.slope

    def forward(self, rows):
        normalised = self.norm(self.linear(rows).flatten(0, -2))
        return functional.leaky_relu(normalised, self.slope).unflatten(0, rows.shape[:-1])


def edge_inputs(rows, k=20):
    squared = (rows[:, :, None] - rows[:, None]).square().sum(-1)
    nearest = squared.argsort(-1)[..., :k]
    around = torch.stack([cloud[index] for cloud, index in zip(rows, nearest, strict=True)])
    centre = rows[:, :, None].expand_as(around)
    return torch.cat([around - centre, centre], -1)


def pointnet_layers(units, points):
    layers = [points]
    for unit in units:
        layers.append(unit(layers[-1]))
    return layers[1:]


def dgcnn_layers(units, points):
    edges1 = units[0](edge_inputs(points))
    x1 = units[1](edges1).amax(2)
    edges3 = units[2](edge_inputs(x1))
    x2 = units[3](edges3).amax(2)
    x3 = units[4](edge_inputs(x2)).amax(2)
    return [edges1.amax(2), x1, edges3.amax(2), x2, x3, units[5](torch.cat([x1, x2, x3], -1))]


LAYERS = {"pointnet": pointnet_layers, "dgcnn": dgcnn_layers}
