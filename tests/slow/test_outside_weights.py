"""Weights that were trained elsewhere, as a row of the grid."""

from argparse import Namespace
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn import functional

import pointtransfer as pt
from pointtransfer.data.sampling import turn_upright
from pointtransfer.exhibits.rows import names_of
from pointtransfer.pretraining.outside import filled_encoder
from pointtransfer.pretraining.scratch import initial_encoder
from studies import make, smoke, write_boxes

THEIRS = """
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.head = nn.Conv1d(3, 8, 1), nn.BatchNorm1d(8), nn.Linear(8, 4)

    def forward(self, x):
        return self.head(self.norm(self.conv(x)).relu().amax(2))
"""
PLUGIN = {"backbone": "theirs.py", "class": "Net", "input": "channels_first"}
PLUGIN |= {"layers": ["conv"], "feature": "head:input"}


@pytest.fixture(autouse=True)
def net(in_tmp, monkeypatch):
    monkeypatch.setattr("pointtransfer.pretraining.scratch.TRIAL_POINTS", 32)
    Path("theirs.py").write_text(THEIRS)
    exec(THEIRS, names := {})
    torch.manual_seed(5)
    net = names["Net"]()
    net(torch.randn(4, 3, 20) * 3)
    torch.save(net.state_dict(), "ckpt.pth")
    return net.eval()


def scores(grid=(), more=(), **entry):
    entry = {"path": "ckpt.pth", "backbone": "theirs", "up": "y"} | entry
    grid = {"backbones": entry["backbone"], "strategies": "released", "protocols": "svm"} | dict(
        grid
    )
    plan = smoke(plugins={"theirs": PLUGIN}, weights={"released": entry}, grid=grid, **dict(more))
    return plan.report.metrics.shows


def filled(**entry):
    return filled_encoder(scores(**entry)[-1].encoder, torch.device("cpu")).eval()


def under(prefix, state):
    return {prefix + key: value for key, value in state.items()}


def without(stem, state):
    return {key: value for key, value in state.items() if not key.startswith(stem)}


def assert_holds(encoder, net):
    for key, value in without("head", net.state_dict()).items():
        assert torch.equal(encoder.net.state_dict()[key], value)


def test_they_are_a_row_for_their_own_backbone_beside_its_control():
    cells = scores({"backbones": "pointnet, theirs"})
    rows = [(c.encoder.backbone, c.encoder.strategy, c.encoder.is_untrained) for c in cells]
    assert rows == [
        ("pointnet", "scratch", True),
        ("theirs", "scratch", True),
        ("theirs", "released", False),
    ]
    with pytest.raises(pt.UserError, match="the weights 'released' need 'theirs'"):
        scores({"backbones": "pointnet"})


def test_a_task_that_takes_another_network_is_refused():
    with pytest.raises(pt.UserError, match="'s3dis' is scored with 'pct_segmentation'"):
        scores({"targets": "s3dis", "protocols": "probe"}, backbone="pct")


def test_their_up_axis_can_be_swept_beside_one_control():
    cells = scores({"sweep": {"weights.released.up": ["y", "z"]}})
    assert [c.encoder.outside and c.encoder.outside.up for c in cells] == [None, "y", "z"]
    assert len({cell.target for cell in cells}) == 3


def test_a_variant_in_the_grid_is_not_taken_for_its_family():
    cells = scores({"backbones": "dgcnn, dgcnn_shapes_k40"}, backbone="dgcnn_shapes_k40")
    assert [names_of(c)["backbone"] for c in cells] == ["dgcnn", *["dgcnn_shapes_k40"] * 2]


def test_the_key_follows_the_content_and_not_the_name(net):
    first = scores()[-1]
    Path("ckpt.pth").rename("moved.pth")
    assert scores(path="moved.pth")[-1].key == first.key
    assert scores(path="moved.pth", up="z")[-1].key != first.key
    torch.save(under("module.", net.state_dict()), "ckpt.pth")
    assert scores()[-1].key != first.key
    with pytest.raises(pt.UserError, match="replaced after the run began"):
        make(first)


@pytest.mark.parametrize("up", "xyz")
def test_the_network_sees_clouds_with_its_own_axis_up(net, up):
    cell = make(scores(up=up)[-1].encoder)
    as_trained = torch.rand(2, 16, 3)
    upright = torch.from_numpy(turn_upright(as_trained.numpy(), up)).float()
    expected = net.norm(net.conv(as_trained.mT)).relu().amax(2)
    torch.testing.assert_close(pt.load_encoder(cell.weights, plugin="theirs.py")(upright), expected)


@pytest.mark.parametrize(
    ("protocol", "target"), [("svm", "modelnet40"), ("probe", "modelnet40"), ("probe", "s3dis")]
)
def test_a_frozen_protocol_leaves_the_statistics_alone(net, protocol, target):
    cell = make(scores({"protocols": protocol, "targets": target})[-1])
    stored = load_file(cell.model)
    for key, value in net.state_dict().items():
        assert torch.equal(stored[f"net.{key}"], value), key


def test_a_model_made_from_them_keeps_their_up_axis(in_tmp):
    cell, files = make(scores()[-1]), write_boxes(in_tmp / "scans", train=1, test=1)
    unturned = make(scores(more={"name": "other"}, up="z")[-1].encoder)
    model, encoder, other = (
        pt.embed(path, files, up="z", points=32, plugin="theirs.py").features
        for path in (cell.model, cell.encoder.weights, unturned.weights)
    )
    assert np.array_equal(model, encoder) and not np.allclose(model, other)


@pytest.mark.parametrize(
    ("wrap", "entry"),
    [
        (lambda s: {"state_dict": under("module.", s), "epoch": 3}, {}),
        (lambda s: {"model": under("_orig_mod.net.", s), "best": np.float64(1)}, {}),
        (lambda s: {"net": s, "args": Namespace(out=Path("a")), "rng": torch.ones(2)}, {}),
        (lambda s: under("enc.", s) | {"projector.weight": torch.ones(1)}, {"prefix": "enc"}),
        (lambda s: {"model": s, "ema": {k: v * 0 for k, v in s.items()}}, {"prefix": "model"}),
        (lambda s: {"ema": {k: v * 0 for k, v in s.items()}} | s, {"prefix": ""}),
        (lambda s: without("head", s) | {"queue": torch.ones(1)}, {"ignore": "head, que*"}),
        (lambda s: s | {"head.bias": torch.ones(55)}, {"ignore": "head"}),
    ],
)
def test_wrappers_and_prefixes_are_taken_off(net, wrap, entry):
    torch.save(wrap(net.state_dict()), "ckpt.pth")
    assert_holds(filled(**entry), net)


class Settings(dict):
    """Like an EasyDict, it holds each entry as an attribute too."""

    def __init__(self, **entries):
        super().__init__(entries)
        vars(self).update(entries)


def test_kinds_of_dict_beside_the_tensors_are_skipped(net):
    beside = {"config": Settings(k=2, data=Settings(root=Path("a"))), "best": np.float64(1)}
    beside |= {"losses": defaultdict(list, train=[0.5]), "args": Namespace(k=1)}
    torch.save({"state_dict": net.state_dict()} | beside, "ckpt.pth")
    assert_holds(filled(), net)


@pytest.mark.parametrize(
    ("line", "is_refused"),
    [
        ("self.load_state_dict(torch.load('ckpt.pth'))", True),
        ("self.conv.weight.data = torch.load('ckpt.pth')['conv.weight']", True),
        ("self.head.weight.data = torch.load('ckpt.pth')['head.weight']", False),  # it never runs
        ("nn.init.dirac_(self.conv.weight)", False),
        ("torch.manual_seed(3); self.conv.reset_parameters()", False),
        ("self.conv = nn.LazyConv1d(8, 1)", False),
    ],
)
def test_a_module_that_loads_weights_itself_is_no_untrained_control(line, is_refused):
    code = THEIRS.replace("\n\n    def forward", f"\n        {line}\n\n    def forward")
    Path("theirs.py").write_text("import torch\n" + code)
    control = scores()[0].encoder
    if is_refused:
        with pytest.raises(pt.UserError, match=r"'conv\.weight' is the same under every seed"):
            initial_encoder(control, torch.device("cpu"))
    else:
        assert initial_encoder(control, torch.device("cpu")).feature_width == 8


def test_safetensors_and_the_format_before_zip_load_too(net):
    save_file(net.state_dict(), "ckpt.pth")
    assert_holds(filled(), net)
    old = {"model": net.state_dict(), "args": Namespace(k=1)}
    torch.save(old, "ckpt.pth", _use_new_zipfile_serialization=False)
    assert_holds(filled(), net)


@pytest.mark.parametrize(
    ("wrap", "entry", "message"),
    [
        (lambda s: without("conv.bias", s), {}, "lacks these: conv.bias"),
        (lambda s: s | {"extra.weight": torch.ones(1)}, {}, "no place for these: extra.weight"),
        (lambda s: under("a.", s) | {"b.w": torch.ones(1)}, {}, "no place for these: b.w"),
        (lambda s: s | {"conv.bias": torch.ones(9)}, {}, r"conv.bias \(9,\) for \(8,\)"),
        (lambda s: s | {"conv.bias": torch.ones(8) / 0}, {}, "not finite: conv.bias"),
        (lambda s: under("online.", s) | under("target.", s), {}, "'online.', 'target.'"),
        (lambda s: under("online.", s), {"prefix": "student"}, "Try 'online.'"),
        (lambda s: without("norm", s), {"ignore": "norm"}, "the features need, among norm"),
        (lambda s: {"w": torch.ones(1)}, {}, "It holds w; expected conv.weight"),
        (lambda s: s | {"module.conv.bias": torch.ones(8)}, {}, "'module.conv.bias' cannot be"),
        (lambda s: nn.Linear(2, 2), {}, "state dict"),
    ],
)
def test_any_other_difference_is_named(net, wrap, entry, message):
    torch.save(wrap(net.state_dict()), "ckpt.pth")
    with pytest.raises(pt.UserError, match=f"weights.released: .*ckpt.pth: .*{message}"):
        filled(**entry)


@pytest.mark.parametrize("content", [b"", b"version https://git-lfs", b"PK\x03\x04" + bytes(40)])
def test_a_damaged_file_is_named(content):
    Path("ckpt.pth").write_bytes(content)
    with pytest.raises(pt.UserError, match=r"ckpt\.pth: it is neither"):
        filled()


class Touching:
    def __reduce__(self):
        return np.savetxt, ("touched", [1])


def test_no_code_in_the_file_is_run(net):
    torch.save({"state_dict": net.state_dict(), "callback": Touching()}, "ckpt.pth")
    assert_holds(filled(), net)
    torch.save({"state_dict": net.state_dict(), "all": Settings(callback=Touching())}, "ckpt.pth")
    assert_holds(filled(), net)
    assert not Path("touched").exists()


def test_a_file_of_the_hub_is_downloaded_once(net, in_tmp, monkeypatch):
    asked = []

    def download(repo, file, revision):
        asked.append((repo, file, revision))
        (cached := in_tmp / "hub/models--lab--net/snapshots" / revision / file).parent.mkdir(
            parents=True
        )
        save_file(net.state_dict(), cached)
        return str(cached)

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(in_tmp / "hub"))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    assert_holds(filled(repo="lab/net", path="model.safetensors", revision="a" * 40), net)
    assert asked == [("lab/net", "model.safetensors", "a" * 40)]
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: 1 / 0)
    with pytest.raises(pt.UserError, match=r"cannot get other\.pth of lab/net"):
        filled(repo="lab/net", path="other.pth")


def test_the_public_names_of_dgcnn_load_and_compute_the_same():
    """The network is written here from its paper, under the public code's names."""
    theirs, sizes = nn.Module(), [(6, 8), (16, 8), (16, 16), (32, 32), (64, 128)]
    for n, (inputs, outputs) in enumerate(sizes, start=1):
        conv, norm = (nn.Conv1d, nn.BatchNorm1d) if n == 5 else (nn.Conv2d, nn.BatchNorm2d)
        theirs.add_module(f"bn{n}", norm(outputs))
        for values in (own := getattr(theirs, f"bn{n}")).state_dict().values():
            values.copy_(torch.rand(values.shape) + 0.5)
        theirs.add_module(f"conv{n}", nn.Sequential(conv(inputs, outputs, 1, bias=False), own))
    theirs.linear1, theirs.bn6 = nn.Linear(256, 4), nn.BatchNorm1d(4)
    torch.save(under("module.", theirs.eval().state_dict()), "ckpt.pth")

    layers = [points := torch.rand(2, 30, 3)]
    for conv in (theirs.conv1, theirs.conv2, theirs.conv3, theirs.conv4):
        rows = layers[-1]
        near = torch.cdist(rows, rows).topk(20, largest=False).indices
        neighbours = rows[torch.arange(2)[:, None, None], near]
        centres = rows[:, :, None].expand_as(neighbours)
        edges = torch.cat([neighbours - centres, centres], -1).permute(0, 3, 1, 2)
        layers.append(functional.leaky_relu(conv(edges), 0.2).amax(-1).mT)
    rows = functional.leaky_relu(theirs.conv5(torch.cat(layers[1:], -1).mT), 0.2)
    expected = torch.cat([rows.amax(2), rows.mean(2)], 1)
    torch.testing.assert_close(filled(backbone="dgcnn_shapes")(points), expected)
