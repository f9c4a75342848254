import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

import pointtransfer as pt
from plain_networks import LAYERS, PlainUnit, global_feature, plain_copy, without_dropout
from pointtransfer.models.units import BatchNorm, Unit
from pointtransfer.ops import groups, kernels, memory
from pointtransfer.registry.components import BACKBONES, MODERN_BACKBONES, NETWORKS, PAPER_BACKBONES

every_backbone = pytest.mark.parametrize("name", BACKBONES)


def twins(name, dtype=torch.float64):
    torch.manual_seed(0)
    ours = without_dropout(pt.build_backbone(name, width=0.125)).to(dtype)
    for parameter in ours.parameters():
        if parameter.ndim == 1:
            torch.nn.init.normal_(parameter)  # a negative scale turns a maximum into a minimum
    return ours, plain_copy(ours)


def weighted_sum(tensors):
    return sum((t * torch.arange(t.numel()).sin().view_as(t)).sum() for t in tensors)


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


def assert_same_state(ours, plain):
    for a, b in zip(ours.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(a.grad, b.grad)
    statistics = [buffer for buffer in plain.buffers() if buffer.ndim]
    torch.testing.assert_close(list(ours.buffers()), statistics)


@every_backbone
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("points", [17, 70])
def test_the_global_feature_matches_the_plain_network(name, training, points, engine, monkeypatch):
    monkeypatch.setattr(kernels, "TILE_VALUES", 3000)  # several tiles, the last one short
    monkeypatch.setattr(kernels, "TILE_ROWS", 1)
    monkeypatch.setattr(groups, "PLAIN_VALUES", 20_000)
    ours, plain = (net.train(training) for net in twins(name))
    clouds = [torch.randn(3, points, 3, dtype=torch.float64).requires_grad_()]
    clouds.append(clouds[0].detach().requires_grad_())
    got, expected = ours(clouds[0]), global_feature(name, plain, clouds[1])
    torch.testing.assert_close(got, expected)
    weighted_sum([got]).backward()
    weighted_sum([expected]).backward()
    assert_same_state(ours, plain)
    torch.testing.assert_close(clouds[0].grad, clouds[1].grad)


@every_backbone
def test_every_layer_matches_the_plain_network(name, engine):
    ours, plain = twins(name)
    clouds, numbers = torch.randn(2, 40, 3, dtype=torch.float64), range(1, ours.depth + 1)
    got, expected = ours.encode(clouds, numbers, numbers), LAYERS[name](plain, clouds)
    torch.testing.assert_close(list(got.per_point.values()), expected)
    last = global_feature(name, twins(name)[1], clouds)
    pooled = [*(layer.amax(1) for layer in expected[:-1]), last]
    torch.testing.assert_close(list(got.pooled.values()), pooled)
    assert last.shape[1] == ours.feature_width
    assert tuple(layer.shape[-1] for layer in expected) == ours.widths
    assert ours.depth == BACKBONES[name].depth
    assert sum(layer.shape[1] == 40 for layer in expected) == ours.full_layers
    assert [xyz.shape[1] for xyz in got.xyz.values()] == [layer.shape[1] for layer in expected]
    weighted_sum(got.per_point.values()).backward()
    weighted_sum(expected).backward()
    assert_same_state(ours, plain)


@every_backbone
def test_single_precision_holds_far_from_the_origin(name):
    (ours, _), (_, plain) = twins(name, torch.float32), twins(name, torch.float32)
    clouds = torch.randn(4, 128, 3) + 100
    expected = global_feature(name, plain.double(), clouds.double())
    assert (ours(clouds) - expected).norm() / expected.norm() < 1e-3


@every_backbone
def test_mixed_precision_is_as_close_as_autocast_is(name, engine):
    clouds = torch.randn(8, 96, 3)

    def observe(is_plain, is_mixed):
        torch.manual_seed(0)
        net = without_dropout(pt.build_backbone(name, width=0.25))
        net = plain_copy(net) if is_plain else net
        with torch.autocast("cpu", torch.bfloat16, enabled=is_mixed):
            output = global_feature(name, net, clouds) if is_plain else net(clouds)
        weighted_sum([output]).backward()
        return output.float(), torch.cat([p.grad.flatten() for p in net.parameters()])

    exact, ours, plain = observe(False, False), observe(False, True), observe(True, True)
    for truth, own, usual in zip(exact, ours, plain, strict=True):
        assert (own - truth).norm() < 1.5 * (usual - truth).norm()
        assert name == "minkowski" or not torch.equal(own, truth)


def test_the_plain_path_shows_pytorch_every_product_and_ends_with_its_block():
    unit, rows = Unit(64, 64), torch.randn(4, 256, 64)
    with kernels.plain_pytorch(), FlopCounterMode(display=False) as counter:
        plain = unit(rows)
    assert counter.get_total_flops() == 2 * rows.numel() * 64
    assert kernels.has_kernels(rows)
    torch.testing.assert_close(plain, unit(rows))


@pytest.mark.parametrize("name", [*PAPER_BACKBONES, "pct_segmentation", *MODERN_BACKBONES])
def test_the_spec_names_the_first_layer_that_sees_neighbours(name):
    torch.manual_seed(0)
    net = pt.build_backbone(name, width=0.25).eval()
    clouds = torch.randn(1, 40, 3).repeat(2, 1, 1) * 0.05
    clouds[1, 1:] *= 1.5  # sampling keeps the first point, so every layer has a row for it
    for number, rows in net.encode(clouds, per_point=range(1, net.depth + 1)).per_point.items():
        is_moved = not torch.allclose(rows[0, 0], rows[1, 0], rtol=1e-6, atol=1e-12)
        assert is_moved == NETWORKS[name].sees_neighbours(number)


@pytest.mark.parametrize("name", ["pct", "pct_segmentation"])
def test_attention_keeps_its_keys_bounded_unless_they_were_trained_otherwise(name):
    def norms(net):
        return [w.norm().item() for key, w in net.named_parameters() if key.endswith("key.weight")]

    def grown(net):
        for weight in net.parameters():
            weight.data *= 3
        return net

    net, other = (pt.build_backbone(name, 0.25) for _ in range(2))
    assert norms(net) == pytest.approx([1] * 4)
    net.load_state_dict(other.state_dict())
    grown(net).constrain()
    assert norms(net) == pytest.approx([1] * 4)
    net.load_state_dict(grown(other).state_dict())
    net.constrain()
    assert norms(net) == pytest.approx([3] * 4)


@pytest.mark.parametrize("name", ["pointmlp", "minkowski", "pct"])
@pytest.mark.parametrize(("width", "dropout"), [(0.125, 0.0625), (1.125, 0.5)])
def test_a_narrow_classifier_has_less_dropout(name, width, dropout):
    head = pt.build_backbone(name, width).head(3)
    assert [part.p for part in head if isinstance(part, torch.nn.Dropout)] == [dropout] * 2


def test_large_tensors_reuse_memory_and_never_share_it():
    first = memory.empty((2**20,), torch.float32)
    address, view = first.data_ptr(), first[5:]
    del first
    second = memory.empty((2**20,), torch.float32)
    assert second.data_ptr() != address
    del view
    assert memory.empty((2**19,), torch.float64).data_ptr() == address


@every_backbone
def test_a_cloud_of_repeated_points_does_not_disturb_its_batch(name):
    (ours, _), (_, plain) = twins(name, torch.float32), twins(name, torch.float32)
    clouds = torch.randn(2, 160, 3)
    clouds[0] = clouds[0, :4].repeat(40, 1)  # every neighbour of a point is a copy of it
    got = ours.encode(clouds, pooled=[2, 3]).pooled
    expected = LAYERS[name](plain.double(), clouds.double())
    for number, layer in got.items():
        assert (layer - expected[number - 1].amax(1)).norm() < 1e-2 * layer.norm()


@every_backbone
def test_two_threads_give_what_one_does(name):
    def gradients(threads):
        torch.set_num_threads(threads)
        ours, _ = twins(name)
        weighted_sum([ours(torch.randn(4, 200, 3, dtype=torch.float64))]).backward()
        assert torch.get_num_threads() == threads
        return [parameter.grad for parameter in ours.parameters()]

    torch.testing.assert_close(gradients(2), gradients(1))


@every_backbone
def test_later_layers_do_not_run(name):
    net = pt.build_backbone(name, width=0.125)
    net.encode(torch.randn(2, 30, 3), pooled=[1])
    moved = [bool(m.running_mean.any()) for m in net.modules() if isinstance(m, BatchNorm)]
    in_first = {"pointnext": 0, "point_vit": 2}.get(name, 1)
    assert moved == [True] * in_first + [False] * (len(moved) - in_first)


@every_backbone
def test_a_cloud_is_encoded_regardless_of_its_order_and_its_batch(name):
    net = twins(name)[0].eval()
    clouds = torch.randn(3, 50, 3, dtype=torch.float64)
    order = [0, *(torch.randperm(49) + 1).tolist()]  # sampling starts from the first point
    torch.testing.assert_close(net(clouds)[1:2], net(clouds[1:2, order]))


@every_backbone
@pytest.mark.parametrize("keep", [(0, 0, 0), (1, 0, 0), (1, 1, 0)], ids=["dot", "line", "plane"])
@pytest.mark.parametrize("points", [1, 3, 30])
def test_degenerate_clouds_stay_finite(name, keep, points):
    net = pt.build_backbone(name, width=0.125)
    clouds = torch.randn(3, points, 3)
    clouds[:2] = clouds[:2] * torch.tensor(keep) - 3
    assert net(clouds[:2]).isfinite().all()
    features = net(clouds)  # with no variance at all, every batch norm multiplies gradients by 316
    features.sum().backward()
    assert all(t.isfinite().all() for t in [features, *(p.grad for p in net.parameters())])


@pytest.mark.parametrize("name", [n for n in BACKBONES if not BACKBONES[n].on_voxels])  # refused
def test_a_nan_point_is_not_hidden(name):
    clouds = torch.randn(2, 90, 3)
    clouds[0, 70, 1] = torch.nan
    features = pt.build_backbone(name, width=0.125).eval()(clouds)
    assert features[0].isnan().all()


@pytest.mark.parametrize(
    ("name", "encoder", "decoder", "head"),
    [
        ("pointnet", 150_336, 722_688, 545_832),
        ("dgcnn", 224_256, 410_880, 667_432),
        ("pointmlp", 12_570_560, 1_421_312, 667_944),
        ("minkowski", 24_622_048, 13_222_656, 667_176),
        ("pct", 2_208_704, 419_328, 667_432),
    ],
)
def test_parameter_counts_are_the_published_ones(name, encoder, decoder, head):
    net = pt.build_backbone(name)
    assert (count(net), count(net.decoder()), count(net.head(40))) == (encoder, decoder, head)


def test_a_joined_unit_is_the_unit_on_the_joined_input(engine):
    unit = Unit(7, 4, slope=0.2).double()
    per_cloud, per_point = torch.randn(3, 5).double(), torch.randn(3, 6, 2).double()
    joined = torch.cat([per_cloud[:, None].expand(-1, 6, -1), per_point], -1)
    torch.testing.assert_close(unit.joined(per_cloud, per_point).whole(), PlainUnit(unit)(joined))


def test_pooled_layers_of_a_split_batch_are_those_of_the_whole():
    net, clouds, sizes = twins("pct")[0].eval(), torch.randn(5, 64, 3).double(), []
    whole, layers = net.encode(clouds, [1, net.depth]).pooled, net.layers
    net.points_at_once = 16  # at this width, two clouds
    net.layers = lambda points: sizes.append(len(points)) or layers(points)
    split = net.pooled_layers(clouds, [1, net.depth])
    torch.testing.assert_close(split, torch.cat([whole[1], whole[net.depth]], 1))
    assert sizes == [2, 2, 1]


def test_wrong_requests_are_named():
    net = pt.build_backbone("pointnet", width=0.125)
    with pytest.raises(ValueError, match=r"\(batch, points, 3\)"):
        net(torch.randn(2, 3, 50))
    with pytest.raises(ValueError, match=r"\(batch, points, 3\) coordinates"):
        net(torch.randn(2, 50, 6))
    with pytest.raises(ValueError, match="from 1 to 5"):
        net.encode(torch.randn(2, 50, 3), pooled=[6])
    with pytest.raises(pt.UserError, match="Did you mean 'dgcnn'"):
        pt.build_backbone("dgcn")
