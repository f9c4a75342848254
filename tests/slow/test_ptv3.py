import copy
from itertools import product

import pytest
import torch
from torch.nn import functional

from plain_ptv3 import along, ptv3_decoded, ptv3_feature
from pointtransfer import UserError
from pointtransfer.models.ptv3 import Blocks, PointTransformerV3
from pointtransfer.ops import varying
from pointtransfer.ops.patch_attention import Patches, attend
from pointtransfer.ops.serialisation import CURVES, order_along


def with_small_patches():
    """In evaluation, with weights under which every branch counts."""
    torch.manual_seed(0)
    net = PointTransformerV3(0.125)
    both = torch.nn.ModuleList([net, net.decoder()]).eval()
    for module in both.modules():
        if isinstance(module, Blocks):
            module.patch = 8
    for parameter in both.parameters():
        if parameter.ndim == 1:
            parameter.data += 0.3 * torch.randn_like(parameter)
    return both


def decoded(both, points):
    net, decoder = both
    return decoder(net.encode(points, [net.depth]))


def clouds_of_three_sizes(columns=3):
    return torch.randn(3, 60, columns) * torch.tensor([0.03, 0.2, 0.7])[:, None, None]


@pytest.mark.parametrize("curve", range(4), ids=CURVES)
def test_each_cloud_is_sorted_along_its_own_curve(curve):
    torch.manual_seed(curve)
    clouds = [torch.randint(side, (40, 3)).unique(dim=0) for side in (1, 2, 7, 20, 2**15)]
    voxels = torch.cat([functional.pad(own, (1, 0), value=n) for n, own in enumerate(clouds)])
    expected = [cell for own in clouds for cell in along(curve, own.tolist())]
    assert voxels[order_along(CURVES[curve], voxels), 1:].tolist() == expected


@pytest.mark.parametrize("curve", CURVES[2:])
def test_a_hilbert_curve_steps_from_neighbour_to_neighbour(curve):
    voxels = torch.tensor([(0, *cell) for cell in product(range(8), repeat=3)])
    assert (voxels[order_along(curve, voxels)].diff(dim=0).abs().sum(1) == 1).all()


@pytest.mark.parametrize("size", [1, 7, 100, 1024])
def test_attention_stays_within_each_patch(size, engine):
    torch.manual_seed(size)
    bounds, order = torch.tensor([0, 1, 6, 106, 257]), torch.randperm(257)
    qkv, weights = (2 * torch.randn(257, 96)).requires_grad_(), torch.randn(257, 32)
    allowed = torch.zeros(257, 257, dtype=torch.bool)
    for rows in order.split(bounds.diff().tolist()):
        for start in range(0, len(rows), size):
            allowed[rows[start : start + size, None], rows[: start + size][-size:]] = True
    query, key, value = qkv.double().view(-1, 3, 2, 16).permute(1, 2, 0, 3)
    scores = (query @ key.mT / 4).where(allowed, -torch.inf)
    expected = (scores.softmax(-1) @ value).transpose(0, 1).flatten(1).float()
    both = attend(qkv, Patches(order, bounds, size)), expected
    got, wanted = ([out, *torch.autograd.grad(out, qkv, weights)] for out in both)
    torch.testing.assert_close(got, wanted, rtol=1e-4, atol=1e-4)


def test_gelu_is_pytorchs_and_hides_no_nan():
    values = torch.cat([torch.linspace(-12, 12, 999), torch.tensor([-1e6, 1e6, torch.nan])])
    both = varying.gelu(values.requires_grad_()), functional.gelu(values.double()).float()
    got, wanted = ([out, *torch.autograd.grad(out.sum(), values)] for out in both)
    torch.testing.assert_close(got, wanted, rtol=1e-6, atol=2e-6, equal_nan=True)


@pytest.mark.parametrize("columns", [3, 6, 9])
def test_both_forms_match_the_plain_network_over_several_patches(columns):
    ours = with_small_patches()
    plain, points = copy.deepcopy(ours).double(), clouds_of_three_sizes(columns)
    got = ours[0](points), decoded(ours, points)
    expected = ptv3_feature(plain[0], points.double()), ptv3_decoded(*plain, points.double())
    for outputs in got, expected:
        sum(output.sin().sum() for output in outputs).backward()
    torch.testing.assert_close(got, expected, rtol=1e-4, atol=1e-4, check_dtype=False)
    for own, other in zip(ours.parameters(), plain.parameters(), strict=True):
        assert (own.grad - other.grad).norm() <= 1e-3 * other.grad.norm()


@torch.no_grad()
def test_evaluation_depends_on_neither_the_batch_nor_a_draw():
    both, points = with_small_patches().double(), clouds_of_three_sizes().double()
    state = torch.get_rng_state()
    alone = torch.cat([decoded(both, cloud[None]) for cloud in points])
    torch.testing.assert_close(decoded(both, points), alone)
    assert torch.equal(torch.get_rng_state(), state)


def test_it_has_the_published_46_2_million_parameters():
    with torch.device("meta"):
        net = PointTransformerV3()
        parts = net, net.decoder(), net.head(40)
    counts = [sum(parameter.numel() for parameter in part.parameters()) for part in parts]
    assert counts == [38_672_640, 7_493_632, 170_152]
    assert round(sum(counts[:2]) / 1e6, 1) == 46.2


def test_a_cloud_of_too_many_voxels_across_is_refused():
    with pytest.raises(UserError, match="spans 32766 voxels or more"):
        PointTransformerV3(0.125)(torch.tensor([[[-2000.0, 0, 0], [2000, 0, 0]]]))
