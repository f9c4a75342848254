import pytest
import torch
from safetensors.torch import load_file, save_file

import pointtransfer as pt
from pointtransfer.models.weights import save_encoder
from pointtransfer.registry.components import BACKBONES

ABOUT = {"format": "1", "backbone": "pointnet", "width": "0.125"}


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "encoder.safetensors"
    save_encoder(path, pt.build_backbone("pointnet", 0.125), "pointnet", "abc")
    return path


@pytest.mark.parametrize("name", BACKBONES)
def test_the_file_alone_gives_the_encoder_back(name, path):
    encoder, points = pt.build_backbone(name, 0.25), torch.randn(2, 40, 3)
    encoder(points)  # moves the running statistics
    save_encoder(path, encoder, name, "abc")
    assert torch.equal(pt.load_encoder(str(path))(points), encoder.eval()(points))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda w: w.pop("last.norm.running_var"), "Missing key.*last.norm.running_var"),
        (lambda w: w.update(extra=torch.ones(1)), "Unexpected key.*extra"),
        (lambda w: w.update({"last.norm.bias": torch.ones(3)}), "size mismatch"),
        (lambda w: w["last.norm.bias"].fill_(torch.nan), "not finite"),
    ],
)
def test_weights_load_strictly(path, change, cause):
    weights = {key: value.clone() for key, value in load_file(path).items()}
    change(weights)
    save_file(weights, path, ABOUT)
    with pytest.raises(pt.UserError, match=f"(?s)encoder.safetensors.*{cause}"):
        pt.load_encoder(path)


@pytest.mark.parametrize(
    ("about", "cause"),
    [(None, "not an encoder"), (ABOUT | {"format": "3"}, "newer"), (ABOUT, "other settings")],
)
def test_a_file_from_elsewhere_is_refused(path, about, cause):
    save_file({key: value.clone() for key, value in load_file(path).items()}, path, about)
    with pytest.raises(pt.UserError, match=cause):
        pt.load_encoder(path, digest="abc")


def test_a_truncated_or_absent_file_is_named(path):
    path.write_bytes(path.read_bytes()[:-10])
    for bad in (path, path.with_name("absent")):
        with pytest.raises(pt.UserError, match=f"cannot load {bad}"):
            pt.load_encoder(bad)
