import json
from pathlib import Path

import pytest
import torch
from torch.nn import functional

import pointtransfer as pt
from plain_networks import minkowski_decoded, plain_copy
from pointtransfer import engines
from pointtransfer.models.minkowski import VOXEL, voxelise
from pointtransfer.models.weights import load_decoder, save_encoder
from pointtransfer.ops import sparse
from pointtransfer.ops.voxels import REACH, quantise

STORED = Path(__file__).parents[1] / "stored/format1"
SIDE = 8  # of the dense grid, which is centred on the origin


def dense(rows, level, side):
    grid = rows.new_zeros(3, side, side, side, rows.shape[1])
    return grid.index_put(places(level, side), rows).movedim(-1, 1)


def places(level, side):
    return level.voxels[:, 0], *(level.voxels[:, 1:] + side // 2).T


def decode(net, decoder, points):
    return decoder(net.encode(points, [net.depth], decoder.reads))


@pytest.mark.parametrize("kind", ["convolve", "down", "up"])
@pytest.mark.parametrize("points", [1, 10, 600])
@pytest.mark.parametrize("channels", [(1, 1), (3, 5), (50, 45), (70, 121), (32, 48)])
def test_convolutions_match_dense_ones(kind, points, channels, engine):
    torch.manual_seed(0)
    fine = sparse.Level(quantise(torch.rand(3, points, 3) * SIDE - SIDE / 2, 1))
    source = (fine.coarser, SIDE // 2) if kind == "up" else (fine, SIDE)
    target = (fine.coarser, SIDE // 2) if kind == "down" else (fine, SIDE)
    size = 3 if kind == "convolve" else 2
    rows = torch.randn(len(source[0]), channels[0], dtype=torch.float64, requires_grad=True)
    weight = torch.randn(size**3, *channels, dtype=torch.float64, requires_grad=True)

    kernel = weight.permute(1, 2, 0).unflatten(2, [size] * 3)
    if kind == "up":
        grid = functional.conv_transpose3d(dense(rows, *source), kernel, stride=2)
    else:
        options = {"stride": 2} if kind == "down" else {"padding": 1}
        grid = functional.conv3d(dense(rows, *source), kernel.transpose(0, 1), **options)
    expected = grid.movedim(1, -1)[places(*target)]

    got, grad = getattr(sparse, kind)(rows, weight, fine), torch.randn_like(expected)
    torch.testing.assert_close(got, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(t, [rows, weight], grad) for t in (got, expected))
    )


def test_negative_coordinates_round_down_at_every_level():
    level = sparse.Level(
        quantise(torch.tensor([[[0.05, -0.05, -0.25], [0.01, -0.09, -0.21]]]), 0.1)
    )
    assert (level.voxels.tolist(), level.holder.tolist()) == ([[0, 0, -1, -3]], [0, 0])
    assert level.coarser.voxels.tolist() == [[0, 0, -1, -2]]


def test_voxels_at_the_edge_of_the_range_have_no_false_neighbours():
    corners = torch.cartesian_prod(*[torch.tensor([-REACH, REACH])] * 3).float().expand(2, -1, -1)
    level = sparse.Level(quantise(corners, 1))
    assert torch.equal(level.voxels[:, 1:], corners.flatten(0, 1).long())
    counts = sparse.convolve(torch.ones(16, 1), torch.ones(27, 1, 1), level)
    assert counts.flatten().tolist() == [1] * 16


@pytest.mark.parametrize("value", [torch.nan, torch.inf, -1e30, (REACH + 2) * VOXEL])
def test_coordinates_out_of_range_are_refused(value):
    clouds = torch.randn(2, 9, 3)
    clouds[1, 4, 2] = value
    with pytest.raises(pt.UserError, match=r"finite coordinates within 3276\.6 of the origin"):
        pt.build_backbone("minkowski", 0.125)(clouds)


def test_colours_or_else_coordinates_are_averaged_within_a_voxel():
    points = torch.tensor([[[0.01, 0, 0, 1, 2, 3], [0.5, 0, 0, 7, 7, 7], [0.02, 0, 0, 3, 4, 5]]])
    assert voxelise(points).per_point().tolist() == [[[2, 3, 4], [7, 7, 7], [2, 3, 4]]]
    expected = torch.tensor([[0.015, 0, 0], [0.5, 0, 0]])
    torch.testing.assert_close(voxelise(points[..., :3]).rows, expected)


def test_weights_of_release_0_2_0_compute_what_they_did(tmp_path):
    """Its code wrote both files. Saved again, the weights must still be known for what they are."""
    expected = json.loads((STORED / "minkowski.json").read_text())
    points = (torch.arange(2400, dtype=torch.float64) ** 1.5).sin().float().view(2, 200, 6)
    file = STORED / "minkowski.safetensors"
    save_encoder(tmp_path / "again", pt.load_encoder(file), "minkowski", "")
    for net in map(pt.load_encoder, [file, tmp_path / "again"]):
        decoder = net.decoder().eval()
        assert load_decoder(file, decoder)
        got = {
            "shapes": net(points[..., :3]),
            "coloured": net(points),
            "decoded": decode(net, decoder, points[..., :3])[0, :6],
        }
        for name, values in got.items():
            torch.testing.assert_close(values, torch.tensor(expected[name]), atol=1e-4, rtol=1e-4)
        assert net.head(2)[0].linear.in_features == net.feature_width == 4


def test_weights_of_a_later_version_are_refused(tmp_path):
    net = pt.build_backbone("minkowski", 0.125)
    net.version += 1
    save_encoder(tmp_path / "later", net, "minkowski", "")
    with pytest.raises(pt.UserError, match="later: a newer pointtransfer wrote it"):
        pt.load_encoder(tmp_path / "later")


def test_the_untrained_first_layer_holds_the_coordinates():
    torch.manual_seed(0)
    points = functional.normalize(torch.randn(4, 500, 3), dim=-1)
    rows = pt.build_backbone("minkowski").encode(points, per_point=[1]).per_point[1]
    xyz, rows = points.flatten(0, 1), functional.pad(rows.flatten(0, 1), (0, 1), value=1)
    error = rows @ torch.linalg.lstsq(rows, xyz).solution - xyz
    assert error.square().mean().sqrt() < VOXEL / 2


@pytest.mark.parametrize("columns", [3, 6])
def test_the_decoder_matches_the_plain_network(columns, engine):
    torch.manual_seed(0)
    net = pt.build_backbone("minkowski", 0.125).double()
    ours = torch.nn.ModuleList([net, net.decoder().double()])
    plain = plain_copy(ours)
    points = torch.randn(2, 150, columns, dtype=torch.float64) * 0.2
    got, expected = decode(*ours, points), minkowski_decoded(*plain, points)
    assert got.shape == (2, 150, 16)
    torch.testing.assert_close(got, expected)
    grad = torch.randn_like(got)
    torch.testing.assert_close(
        torch.autograd.grad(got, list(ours.parameters()), grad),
        torch.autograd.grad(expected, list(plain.parameters()), grad),
    )


def test_decoding_builds_each_map_once_and_copies_no_layer_to_the_points(monkeypatch):
    built, structure = [], sparse.structure
    monkeypatch.setattr(sparse, "structure", lambda level: built.append(level) or structure(level))
    net = pt.build_backbone("minkowski", 0.125)
    decoder = net.decoder()
    features = net.encode(torch.randn(2, 50, 3), [net.depth], decoder.reads)
    decoder(features)
    assert (len(built), features.per_point) == (5, {})


@pytest.mark.parametrize("clouds", [1, 2])
@pytest.mark.parametrize("keep", [(0, 0, 0), (1, 0, 0), (1, 1, 0)], ids=["dot", "line", "plane"])
def test_odd_clouds_train_through_the_decoder(clouds, keep, engine):
    net = pt.build_backbone("minkowski", 0.125)
    decoder = net.decoder()
    rows = decode(net, decoder, torch.randn(clouds, 30, 3) * torch.tensor(keep) - 3)
    rows.sum().backward()
    gradients = [p.grad for p in (*net.parameters(), *decoder.parameters())]
    assert all(t.isfinite().all() for t in [rows, *gradients, *net.buffers()])


def test_another_engine_takes_over_every_entry_point(monkeypatch):
    class Engine:
        def __getattr__(self, name):
            return lambda *arguments: name

    monkeypatch.setattr(engines, "alternative", {"sparse": Engine()}.get)
    level = sparse.Level(torch.zeros(1, 4, dtype=torch.int64))
    answers = [call(None, None, level) for call in (sparse.convolve, sparse.down, sparse.up)]
    assert [level.structure, *answers] == ["structure", "convolve", "down", "up"]


def test_no_tensor_is_made_on_the_default_device(monkeypatch):
    """Stands in for a GPU run: the meta device cannot hold voxels, whose count depends on data."""
    monkeypatch.setattr("pointtransfer.ops.kernels.has_kernels", lambda tensor: False)
    net, points = pt.build_backbone("minkowski", 0.125).eval(), torch.randn(2, 40, 6)
    decoder = net.decoder().eval()
    expected = decode(net, decoder, points)
    with torch.device("meta"):
        got = decode(net, decoder, points)
    assert torch.equal(got, expected)
