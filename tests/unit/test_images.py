import json
import os

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image
from sklearn.datasets import load_sample_image
from sklearn.svm import SVC

from pointtransfer.core.errors import UserError
from pointtransfer.data.pets import Images, prepare_images, resize_and_crop, survey
from pointtransfer.models import efficientnet_weights as weights
from pointtransfer.models.efficientnet import EfficientNet
from pointtransfer.pretraining.pictures import calibrate, pretrain_stand_in
from pointtransfer.synthetic.pictures import draw_source, generate_pets

CPU = torch.device("cpu")
TRAINVAL = """\
great_pyrenees_1 2 2 1
great_pyrenees_10 2 2 1
Abyssinian_1 1 1 1
Abyssinian_34 1 1 1
"""
TEST = "Abyssinian_2 1 1 1\r\ngreat_pyrenees_2 2 2 1\r\n"
# Each picture's real format, its mode, and its one colour.
PICTURES = {
    "great_pyrenees_1": ("JPEG", "RGB", (200, 40, 10)),
    "great_pyrenees_10": ("PNG", "RGBA", (10, 200, 40)),
    "Abyssinian_1": ("JPEG", "L", (90, 90, 90)),
    "Abyssinian_34": ("GIF", "P", (0, 0, 255)),
    "Abyssinian_2": ("JPEG", "CMYK", (255, 255, 0)),
    "great_pyrenees_2": ("JPEG", "RGB", (30, 60, 90)),
}


@pytest.fixture
def pets(tmp_path):
    root = tmp_path / "raw/top"
    (root / "annotations").mkdir(parents=True)
    (root / "annotations/trainval.txt").write_text(TRAINVAL)
    (root / "annotations/test.txt").write_text(TEST)
    (root / "images").mkdir()
    for name, (kind, mode, colour) in PICTURES.items():
        Image.new("RGB", (30, 21), colour).convert(mode).save(root / f"images/{name}.jpg", kind)
    (root / "images/Abyssinian_1.mat").write_bytes(b"MATLAB 5.0 MAT-file")
    (root / "images/Abyssinian_99.jpg").write_bytes(b"in neither list")
    return root


def prepared(root, out, size=8, workers=1):
    prepare_images(root, out, size=size, workers=workers)
    return Images.open(out)


def test_the_survey_follows_the_lists_through_a_top_folder(pets):
    found = survey(pets.parent)
    assert found.classes == ("abyssinian", "great_pyrenees")
    listed = {f"{name}.jpg" for name in PICTURES}
    assert {path.name for path in found.files} == listed | {"trainval.txt", "test.txt"}


@pytest.mark.parametrize("workers", [1, 2])
def test_pictures_are_decoded_by_content(pets, tmp_path, workers):
    prepared(pets, tmp_path / "out", size=4)  # a second run replaces the first
    data = prepared(pets, tmp_path / "out", workers=workers)
    assert data.images.shape == (6, 8, 8, 3)
    assert data.ids.tolist() == list(PICTURES)
    assert data.labels.tolist() == [1, 1, 0, 0, 0, 1]
    colours = [colour for *_, colour in PICTURES.values()]
    np.testing.assert_allclose(data.images.mean((1, 2)), colours, atol=3)
    assert sorted(data.splits[:2]) == sorted(data.splits[2:4]) == ["train", "validation"]
    assert data.splits[4:].tolist() == ["test", "test"]


def test_the_crop_is_the_central_224_of_256():
    pixels = np.random.default_rng(0).integers(256, size=(256, 300, 3), dtype=np.uint8)
    assert np.array_equal(resize_and_crop(Image.fromarray(pixels), 224), pixels[16:240, 38:262])


def test_one_error_names_every_bad_picture(pets, tmp_path):
    (pets / "images/Abyssinian_1.jpg").unlink()
    (pets / "images/Abyssinian_2.jpg").write_text("<html>")
    cut = pets / "images/great_pyrenees_1.jpg"
    cut.write_bytes(cut.read_bytes()[:-20])
    with pytest.raises(UserError) as raised:
        prepared(pets, tmp_path / "out")
    named = {name for name in PICTURES if f"{name}.jpg:" in str(raised.value)}
    assert named == {"Abyssinian_1", "Abyssinian_2", "great_pyrenees_1"}
    assert [path.name for path in tmp_path.iterdir()] == ["raw"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "lists no pictures"),
        ("Abyssinian_2 cat 1 1", "line 1: expected"),
        ("Abyssinian_1 1 1 1", "listed twice"),
        ("Abyssinian_2 2 1 1", "one number a breed"),
        ("pug_1 4 2 2", "pug has class 4"),
        ("pug_1 3 2 2", "no training pictures of: pug"),
    ],
)
def test_a_bad_list_is_refused(pets, text, message):
    (pets / "annotations/test.txt").write_text(text)
    with pytest.raises(UserError, match=message):
        survey(pets)


def test_a_folder_without_lists_is_refused(pets):
    with pytest.raises(UserError, match=r"annotations\.tar\.gz"):
        survey(pets / "images")


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format": 2}, "has format 2"), ({"ids": []}, "damaged"), ({"labels": [2] * 6}, "damaged")],
)
def test_a_bad_manifest_is_refused(pets, tmp_path, change, message):
    prepared(pets, tmp_path / "out")
    path = tmp_path / "out/manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(UserError, match=message):
        Images.open(path.parent)


def test_generated_pets_are_marked_and_repeatable(tmp_path):
    for name in "ab":
        generate_pets(tmp_path / name, classes=["pug", "shiba_inu"], train=3, test=2)
    first, second = (prepared(tmp_path / name, tmp_path / f"{name}_out") for name in "ab")
    assert np.array_equal(first.images, second.images)
    assert first.classes == ("pug", "shiba_inu")
    assert first.splits.tolist().count("test") == 4
    assert "not the real" in (tmp_path / "a/GENERATED.txt").read_text()
    with pytest.raises(UserError, match="not empty"):
        generate_pets(tmp_path / "a", classes=["pug"], train=1, test=1)


def test_the_stand_in_transfers_where_mean_colour_does_not(tmp_path):
    generate_pets(tmp_path / "raw", classes=list("abcd"), train=20, test=20)
    data = prepared(tmp_path / "raw", tmp_path / "out", size=32)
    tested = data.splits == "test"

    def accuracy(features):
        svm = SVC(kernel="linear").fit(features[~tested], data.labels[~tested])
        return svm.score(features[tested], data.labels[tested])

    net = pretrain_stand_in(0.125, 32, 0, CPU)
    with torch.no_grad():
        assert accuracy(net.features(torch.tensor(data.images), "last").numpy()) > 0.6
    assert accuracy(data.images.mean((1, 2)) / 32) < 0.4


def test_the_network_has_the_published_size():
    net, images = EfficientNet().eval(), torch.zeros(2, 32, 32, 3, dtype=torch.uint8)
    assert sum(weight.numel() for weight in net.parameters()) == 5_288_548
    assert net.features(images, "first").shape == (2, 32)
    assert net.features(images, "last").shape == (2, 1280)


def test_calibration_revives_the_features_and_moves_no_weight():
    torch.manual_seed(0)
    net, (images, _) = EfficientNet(0.125).eval(), draw_source(3, 11, 32)
    before = [weight.clone() for weight in net.parameters()]
    assert net.features(torch.from_numpy(images), "last").std(0).mean() < 1e-3
    calibrate(net, images, CPU)
    assert not net.training
    assert net.features(torch.from_numpy(images), "last").std(0).mean() > 0.1
    assert all(map(torch.equal, before, net.parameters()))


def test_weights_come_back_whole_or_not_at_all(tmp_path):
    net, path = EfficientNet(0.125), tmp_path / "encoder.safetensors"
    weights.save(path, net, "abc")
    torch.testing.assert_close(weights.load(path, "abc").state_dict(), net.state_dict())
    with pytest.raises(UserError, match="other settings"):
        weights.load(path, "other")
    del net.bn2
    weights.save(path, net, "abc")
    with pytest.raises(UserError, match=r"bn2\.weight"):
        weights.load(path, "abc")


def test_an_unreachable_hub_says_what_to_do(monkeypatch):
    def refuse(*_, revision):
        raise ConnectionError("no route")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    with pytest.raises(UserError, match=r"(?s)no route.*HF_HOME"):
        weights.download_pretrained()


def test_a_download_that_lacks_weights_is_refused(monkeypatch, tmp_path):
    path = tmp_path / "model.safetensors"
    safetensors.torch.save_file({"bn1.weight": torch.ones(32)}, path)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, revision: path)
    with pytest.raises(UserError, match=r"conv_stem\.weight"):
        weights.download_pretrained()


@pytest.mark.skipif(
    not os.environ.get("POINTTRANSFER_ONLINE"), reason="POINTTRANSFER_ONLINE is not set"
)
def test_the_real_weights_recognise_a_palace():
    pixels = resize_and_crop(Image.fromarray(load_sample_image("china.jpg")), 224)
    best = weights.download_pretrained()(torch.from_numpy(pixels)[None])[0].softmax(0).topk(3)
    assert best.indices.tolist() == [698, 663, 483]  # palace, monastery, castle
    assert best.values[0].item() == pytest.approx(0.55, abs=0.02)
