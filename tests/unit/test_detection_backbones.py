import numpy as np
import pytest
import torch

import plain_detectors
import pointtransfer as pt
from plain_networks import plain_copy
from pointtransfer.models.abstraction import SetAbstraction
from pointtransfer.models.lidar_voxels import Area
from pointtransfer.registry.components import DETECTORS


def scrambled(network):
    for parameter in network.parameters():
        if parameter.ndim == 1:
            torch.nn.init.normal_(parameter)
    return network.double()


def gradients(output, tensors):
    weights = torch.arange(output.numel()).sin().view_as(output)
    return torch.autograd.grad((output * weights).sum(), list(tensors))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(("name", "count"), [("votenet", 641_856), ("pvrcnn", 711_872)])
def test_the_backbones_have_the_published_size(name, count):
    network = pt.build_backbone(name)
    assert sum(parameter.numel() for parameter in network.parameters()) == count
    assert network.depth == DETECTORS[name].depth


@pytest.mark.parametrize("widths", [(5, 6), (5, 7, 4)])
def test_set_abstraction_matches_stored_groups_full_short_and_empty(widths, engine):
    ours = scrambled(SetAbstraction(0.6, 4, 2, *widths, scales_offsets=len(widths) == 3))
    xyz, rows, centres = (torch.randn(2, *shape).double() for shape in [(90, 3), (90, 2), (30, 3)])
    xyz[1, 60:] = torch.inf
    sizes = (torch.cdist(centres, xyz.nan_to_num(posinf=99)) < 0.6).sum(2)
    assert {0, 1, 5} <= set(sizes.flatten().tolist())
    inputs, plain = [t.requires_grad_() for t in (xyz, rows, centres)], plain_copy(ours)
    got, expected = ours(*inputs), plain_detectors.abstraction(plain, *inputs)
    torch.testing.assert_close(got, expected)
    torch.testing.assert_close(
        gradients(got, [*inputs, *ours.parameters()]),
        gradients(expected, [*inputs, *plain.parameters()]),
    )


def test_the_seeds_match_a_plain_pointnet2(engine):
    ours, points = scrambled(pt.build_backbone("votenet", 0.0625)), torch.rand(2, 160, 3).double()
    plain, expected = plain_detectors.pointnet2(ours, points)
    got = ours.encode(points, per_point=[6]).per_point[6]
    torch.testing.assert_close(got, expected)
    torch.testing.assert_close(
        gradients(got, ours.parameters()), gradients(expected, plain.parameters())
    )


def test_the_lidar_backbone_matches_dense_convolutions(engine):
    ours, area = scrambled(pt.build_backbone("pvrcnn", 0.125)), Area(0.5, 8, 4)
    clouds = [area.in_metres(torch.rand(n, 3).double() * torch.tensor(area.shape)) for n in (60, 9)]
    clouds = [torch.cat([xyz, torch.rand(len(xyz), 1)], 1) for xyz in clouds]
    rows, level = area.voxelise(clouds)
    grid = torch.zeros(2, 16, 16, 41, 4).double().index_put(level.voxels.unbind(1), rows)
    expected = [*plain_detectors.dense_lidar_backbone(ours, grid.movedim(-1, 1), grid.any(-1))]
    got = [(volume.level.voxels, volume.rows) for volume in ours.volumes(clouds, area)]
    torch.testing.assert_close(got, expected)
    torch.testing.assert_close(*(gradients(v[-1][1], ours.parameters()) for v in (got, expected)))


def test_the_published_grid_has_its_published_shape():
    assert Area().shape == (1408, 1600, 40)
    assert Area().corner == (0, -40, -3)


def test_a_voxel_averages_its_first_five_points_and_a_cloud_keeps_its_first_voxels():
    crowded = [[30.01, 0.01, 0.01, reflectance] for reflectance in (1, 2, 3, 4, 5, 60, 70)]
    cloud = torch.tensor([[50.01, 1.01, 0.01, 9], *crowded, [10.01, 0.01, 0.01, 7]])
    rows, level = Area().voxelise([cloud, cloud[-1:]], most=2)
    assert rows[:, 3].tolist() == [3, 9, 7]
    assert level.voxels.tolist() == [[0, 600, 800, 30], [0, 1000, 820, 30], [1, 200, 800, 30]]


def test_a_sweeps_feature_ignores_padding_and_points_outside_the_area():
    network, sweep = pt.build_backbone("pvrcnn", 0.125).eval(), torch.rand(1, 50, 4)
    beyond = [[np.nan] * 4, [-0.01, 0, 0, 0], [5, 40, 0, 0], [5, 0, 1.01, 0], [71, 0, 0, 0]]
    padded = torch.cat([sweep, torch.tensor([beyond])], 1)
    assert torch.equal(network(sweep), network(padded))
    assert network(torch.tensor([beyond])).isfinite().all()
