"""`embed` and `predict` on loose files, held to what the run itself recorded."""

import csv
import json
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from scipy.special import expit
from sklearn.metrics import confusion_matrix
from sklearn.svm import SVC

import pointtransfer as pt
from pointtransfer.cli import main as cli
from pointtransfer.core.records import read_record
from pointtransfer.data.prepare import prepare_files, sampled_files
from pointtransfer.data.rooms.tiles import tiles_of
from pointtransfer.inference.finding import find_files
from pointtransfer.runner.ledger import Ledger
from pointtransfer.tasks.classification.feature_files import load_features
from studies import make, one_cell, smoke, write_boxes

FORMAT_1 = Path(__file__).parents[1] / "stored/format1"
CLASSES = ("büro, tall", "flat", "long")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Classes that overlap and differ only in which axis is long, in map coordinates.

    Every point of a cloud is used, so `predict`'s draw holds the same ones as the dataset's.
    """
    folder, rng = tmp_path_factory.mktemp("study"), np.random.default_rng(0)
    for axis, name in enumerate(CLASSES):
        for split in ("train", "test"):
            (folder / "own" / name / split).mkdir(parents=True)
            for number in range(10):
                sides = rng.uniform(1, 2, 3) + np.eye(3)[axis]
                cloud = rng.uniform(0, sides, (48, 3)) + 5e6
                np.save(folder / "own" / name / split / f"{number}.npy", cloud)
    return folder


@pytest.fixture(autouse=True)
def in_study(study):
    with chdir(study):
        yield


def made(strategy, protocol, **more):
    schedule = {"epochs": 6, "points": 48}
    datasets = {"own": {"path": "own", "up": "y"}}
    settings = {"datasets": datasets, "finetune": schedule, "probe": schedule}
    return make(one_cell(strategy, protocol, "own", "own", **settings, **more))


def scored_files(cell):
    return [Path("own", name) for name in read_record(cell)["ids"]]


def overflowing(model, folder):
    """A copy whose weights are finite, and whose outputs are not."""
    arrays = load_file(model)
    learnt = [name for name in arrays if name.endswith(("weight", "bias"))]
    arrays |= {name: np.full_like(arrays[name], 1e30) for name in learnt}
    save_file(arrays, folder / model.name, safe_open(model, "numpy").metadata())
    return folder / model.name


def refusal(*words):
    with pytest.raises(SystemExit) as caught:
        cli.main(list(map(str, words)))
    return str(caught.value)


@pytest.mark.parametrize("strategy", ["scratch", "point_contrast"])
@pytest.mark.parametrize("protocol", ["svm", "probe", "finetune"])
def test_predict_gives_the_cells_own_predictions(strategy, protocol, tmp_path):
    cell = made(strategy, protocol)
    record, alone = read_record(cell), shutil.copy(cell.model, tmp_path)
    expected = [record["classes"][label] for label in record["predicted"]]
    assert len(set(expected)) > 1
    found = pt.predict(alone, scored_files(cell))
    assert found.classes == expected
    assert ((found.confidence > 0) & (found.confidence <= 1)).all()
    assert pt.predict(alone, found.files[7]).classes == [expected[7]]
    assert pt.predict(alone, found.files, up="z").classes != expected


@pytest.mark.parametrize("strategy", ["scratch", "point_contrast"])
def test_embed_gives_the_cells_own_features(strategy):
    cell = made(strategy, "svm")
    expected = load_features(cell.features)[0]["scored"].last
    for weights in [cell.model, cell.encoder.weights][: 1 + (strategy != "scratch")]:
        found = pt.embed(weights, scored_files(cell), up="y").features
        np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("suffix", [".npy", ".off"])
def test_a_file_that_is_moved_or_scaled_gets_the_same_features(suffix, tmp_path):
    mesh = trimesh.creation.icosphere(3).apply_scale([1, 2, 3])
    for number, (shift, factor) in enumerate([(0, 1), (0.001, 1), (7, 1000)]):
        moved = mesh.copy().apply_scale(factor).apply_translation([shift, 0, 0])
        file = tmp_path / f"{number}{suffix}"
        np.save(file, moved.vertices) if suffix == ".npy" else moved.export(file)
    features = pt.embed(made("scratch", "svm").model, tmp_path).features
    np.testing.assert_allclose(features, features[[0, 0, 0]], atol=1e-4)


def test_an_svms_confidence_is_that_of_its_closest_contest():
    cell = made("scratch", "svm")
    fitted, scored = map(load_features(cell.features)[0].get, ("fitted", "scored"))
    theirs = SVC(kernel="linear", decision_function_shape="ovo").fit(fitted.last, fitted.labels)
    found = pt.predict(cell.model, scored_files(cell))
    for (ab, ac, bc), name, confidence in zip(
        theirs.decision_function(scored.last), found.classes, found.confidence, strict=True
    ):
        closest = [min(ab, ac), min(-ab, bc), min(-ac, -bc)][CLASSES.index(name)]
        assert confidence == pytest.approx(expit(closest), abs=0.01)


def test_the_commands_write_a_row_for_each_file_below_a_folder(tmp_path, capsys):
    folder = made("scratch", "finetune").model.parent.absolute()
    new = shutil.copytree("own/flat", tmp_path / "=new scans")
    (new / "Thumbs.db").touch(), (new / "._0.npy").touch(), (new / "loop").symlink_to(new)
    with chdir(tmp_path):
        for _ in range(2):  # the second finds the first's output in the folder
            cli.main(["predict", str(folder), new.name, "-o", f"{new}/out.csv", "--cores", "1"])
    rows = list(csv.DictReader((new / "out.csv").read_text("utf-8").splitlines()))
    (new / "out.csv").unlink()
    expected = pt.predict(folder, new)
    assert [tmp_path / row["file"] for row in rows] == expected.files == sorted(new.glob("t*/*"))
    assert all(row["file"].startswith("./=") for row in rows)
    assert [row["class"] for row in rows] == expected.classes
    assert [float(row["confidence"]) for row in rows] == pytest.approx(
        expected.confidence, abs=1e-4
    )

    cli.main(["embed", str(folder), str(new), "--cores", "1"])
    printed = np.array([row[1:] for row in csv.reader(capsys.readouterr().out.splitlines()[1:])])
    cli.main(["embed", str(folder), str(new), "-o", str(tmp_path / "f.npz"), "--cores", "1"])
    stored = np.load(tmp_path / "f.npz")
    np.testing.assert_array_equal(printed.astype(np.float32), stored["features"], strict=True)
    assert list(map(Path, stored["files"])) == expected.files


def test_notes_beside_folders_are_passed_over_as_in_training(tmp_path, caplog):
    write_boxes(tmp_path)
    (tmp_path / "notes.txt").write_text("Scanned on Monday")
    (tmp_path / "cloud.txt").write_text("0 0 0\n1 1 1\n")
    assert {file.name for file in find_files(tmp_path) if file.suffix == ".txt"} == {"cloud.txt"}
    assert "notes.txt" in caplog.text


def test_a_table_of_groups_beside_loose_files_is_no_shape(tmp_path):
    (tmp_path / "cloud.txt").write_text("0 0 0\n1 1 1\n")
    (tmp_path / "groups.csv").write_text("file,group\ncloud.txt,a\n")
    assert find_files(tmp_path) == [tmp_path / "cloud.txt"]


def test_a_class_that_looks_like_a_formula_stays_text(in_tmp, capsys):
    datasets = {"own": {"path": write_boxes(in_tmp / "own", classes=("=a", "-1"))}}
    with chdir(in_tmp):
        model = make(one_cell("scratch", target="own", datasets=datasets)).model
        cli.main(["predict", str(model), "own", "--cores", "1"])
    rows = csv.DictReader(capsys.readouterr().out.splitlines())
    assert {row["class"] for row in rows} == {"'=a", "-1"}
    assert "\n=" not in (in_tmp / "splits/own.csv").read_text()


def test_what_cannot_be_done_says_what_to_do(tmp_path):
    cell, out = made("scratch", "svm"), tmp_path / "out.csv"
    assert "knows no classes" in refusal("predict", cell.encoder.weights, "own")
    trained = made("point_contrast", "svm")
    assert "says nothing about yours" in refusal("embed", trained.encoder.weights, "own")
    assert "--block is for scenes" in refusal("predict", cell.model, "own", "--block", 1)
    assert "svm/model.safetensors" in refusal("embed", cell.encoder.weights, "own")
    assert "expected a .csv file" in refusal("predict", cell.model, "own", "-o", "out.xlsx")
    assert "holds no file" in refusal("predict", cell.model, tmp_path)
    assert "points is 0" in refusal("predict", cell.model, "own", "--points", 0, "--cores", 1)
    shutil.copy(cell.target, tmp_path)
    assert "0.1.0 stored none" in refusal("predict", tmp_path, "own")
    out.write_text("kept")
    (tmp_path / "empty.ply").touch()
    listed = refusal("predict", cell.model, "gone.off", "own", tmp_path, "-o", out, "--cores", 1)
    assert "gone.off" in listed and "empty.ply" in listed and out.read_text() == "kept"
    assert "cannot be the output" in refusal("predict", cell.model, out, "-o", out)


def test_a_newer_model_is_refused(tmp_path):
    model = made("scratch", "svm").model
    about = safe_open(model, "numpy").metadata()
    assert json.loads(about["classes"]) == list(CLASSES)
    save_file(load_file(model), tmp_path / model.name, about | {"model_format": "3"})
    with pytest.raises(pt.UserError, match="newer"):
        pt.predict(tmp_path, "own")


@pytest.mark.parametrize("protocol", ["svm", "probe"])
def test_shapes_get_no_answer_from_a_network_that_overflows(protocol, tmp_path):
    model = overflowing(made("scratch", protocol).model, tmp_path)
    for use in (pt.embed, pt.predict):
        with pytest.raises(pt.UserError, match="output is not finite"):
            use(model, "own/flat/test")


def test_a_cell_that_lost_its_model_is_made_again():
    cell = made("scratch", "probe")
    cell.model.unlink()
    assert not Ledger().is_done(cell)


@pytest.mark.parametrize("name", ["pointnet", "dgcnn"])
def test_a_format_1_encoder_embeds(name, caplog):
    weights, files = FORMAT_1 / f"{name}.safetensors", sorted(Path("own/flat/test").iterdir())[:2]
    expected = pt.load_encoder(weights)(torch.from_numpy(prepare_files(files, 1024, "z", seed=0)))
    np.testing.assert_allclose(pt.embed(weights, files).features, expected.detach(), atol=1e-5)
    assert "check --points and --up" in caplog.text


@pytest.fixture(scope="module")
def scenes(study):
    """Red floors and blue walls, in millimetres, y up, and longer than a tile."""
    rng = np.random.default_rng(0)
    for name in ("train/a", "train/b", "train/c", "test/d"):
        walls = rng.integers(0, 2, (3000, 1))
        xyz = rng.uniform(0, np.where(walls, [9500, 2000, 30], [9500, 30, 900]))
        xyz[:, 1:2] += 400 * walls  # so that no voxel has both colours
        rows = np.hstack([xyz, np.where(walls, [0, 0, 255], [255, 0, 0]), walls])
        file = study / "scenes" / f"{name}.csv"
        file.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(file, rows, "%d", ",", header="x,y,z,r,g,b,label", comments="")
    return {"rooms": {"path": "scenes", "up": "y", "block": 1000}}


@pytest.mark.parametrize(
    ("backbone", "protocol"), [("pointnet", "probe"), ("minkowski", "finetune")]
)
def test_a_scenes_points_get_the_classes_that_the_cell_scored(
    backbone, protocol, scenes, capsys, tmp_path
):
    grid = {"backbones": backbone, "strategies": "scratch", "protocols": protocol}
    segment = {"lr": 0.05, "points": 512}  # a whole block, so that no draw of points matters
    plan = smoke(grid=grid | {"targets": "rooms"}, datasets=scenes, segment=segment)
    cell = make(plan.report.metrics.shows[-1])
    cli.main(["predict", str(cell.model), "scenes/test", "--cores", "1"])
    rows = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    given = np.loadtxt("scenes/test/d.csv", delimiter=",", skiprows=1)
    assert [[float(row[axis]) for axis in "xyz"] for row in rows] == given[:, :3].tolist()
    confusion = confusion_matrix(given[:, 6], [int(row["class"]) for row in rows])
    assert confusion.tolist() == read_record(cell)["confusion"] and confusion.sum(0).all()
    assert "labels the points of scenes" in refusal("embed", cell.model, "own", "--cores", 1)
    broken = overflowing(cell.model, tmp_path)
    assert "output is not finite" in refusal("predict", broken, "scenes/test", "--cores", 1)


@pytest.fixture
def label(scenes, capsys, tmp_path):
    """Gives the class and the confidence of each of some rows, under a small model."""
    grid = {"backbones": "pointnet", "strategies": "scratch", "protocols": "finetune"}
    cell = make(smoke(grid=grid | {"targets": "rooms"}, datasets=scenes).report.metrics.shows[-1])

    def label(xyz, *options):
        np.save(tmp_path / "scene.npy", xyz)
        cli.main(["predict", str(cell.model), f"{tmp_path}/scene.npy", "--cores", "1", *options])
        rows = csv.DictReader(capsys.readouterr().out.splitlines())
        return np.array([(row["class"], row["confidence"]) for row in rows], float)

    return label


def a_scene():
    return np.loadtxt("scenes/test/d.csv", delimiter=",", skiprows=1)[:, :3] * 1.0001


def test_a_scene_that_is_moved_gets_the_same_classes(label):
    np.testing.assert_allclose(label(a_scene() + 1), label(a_scene()), atol=2e-4)


def test_a_stray_point_far_below_lifts_no_tile(scenes):
    xyz = a_scene()
    strays = xyz[:3] - [[0, 30_000, 0], [0, 900, 0], [0, 2500, 0]]
    for clean, noisy in zip(
        *(tiles_of(rows, "0", "y", 1000) for rows in (xyz, np.vstack([xyz, strays]))), strict=True
    ):
        is_own = noisy.rows < len(xyz)
        placed = noisy.points[is_own][np.argsort(noisy.rows[is_own])]
        np.testing.assert_array_equal(placed, clean.points[np.argsort(clean.rows)])
        assert noisy.points.min() == 0


@pytest.mark.parametrize("factor", [1000, 0.001])
def test_a_scene_in_another_unit_is_refused_until_its_block_is_given(label, factor):
    with pytest.raises(SystemExit, match=r"scene.npy: .* probably in another unit. Give --block"):
        label(factor * a_scene())
    scaled = label(factor * a_scene(), "--block", str(1000 * factor))
    np.testing.assert_allclose(scaled, label(a_scene()), atol=2e-4)


def test_a_backbone_of_ones_own_needs_its_file_named(monkeypatch):
    # Its patches depend on the order of the points, so take the dataset's own draw.
    drawing = "pointtransfer.tasks.classification.predict.sampled_files"
    monkeypatch.setattr(drawing, lambda *given, seed, **more: sampled_files(*given, None, **more))
    example = Path(__file__).parents[2] / "examples/point_mae.py"
    grid = {"backbones": "mine", "strategies": "scratch", "protocols": "finetune", "targets": "own"}
    plugins = {
        "mine": {"backbone": example, "settings": {"blocks": 1, "patches": 8, "patch_points": 8}}
    }
    plan = smoke(grid=grid, datasets={"own": {"path": "own"}}, plugins=plugins)
    cell = make(plan.report.metrics.shows[-1])
    assert "--plugin" in refusal("predict", cell.model, "own")
    found = pt.predict(cell.model, scored_files(cell), plugin=example, votes=1)
    assert list(map(CLASSES.index, found.classes)) == read_record(cell)["predicted"]
