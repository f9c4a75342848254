import h5py
import numpy as np
import pytest
from scipy.spatial import KDTree

from pointtransfer.core.errors import UserError
from pointtransfer.data.layouts import survey
from pointtransfer.data.prepare import prepare
from pointtransfer.data.prepared import Prepared
from pointtransfer.io.formats import read_shape
from pointtransfer.registry.catalogue import CATALOGUE, call
from pointtransfer.synthetic.shapes import writers
from pointtransfer.synthetic.shapes.families import draw_shape, seeded
from pointtransfer.synthetic.shapes.parts import BOX, CONE, SPHERE
from pointtransfer.synthetic.shapes.scans import NOISE, scan

CLASSES = ["bed", "chair", "table"]
TRAIN, TEST = 4, 2
LAYOUTS = {
    "shapenet": ("shapenet_meshes", "y"),
    "modelnet40": ("class_folders", "z"),
    "modelnet10": ("class_folders", "z"),
    "scanobjectnn": ("scanobjectnn", "y"),
}


def generate(name, folder, **sizes):
    call(CATALOGUE[name].generator, folder, name=name, **sizes)


def write(name, folder):
    generate(name, folder, classes=CLASSES, train=TRAIN, test=TEST)
    return folder


def read(folder, out):
    prepare(folder, out, points=512)
    return Prepared.open(out)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {name: write(name, tmp_path_factory.mktemp(name)) for name in LAYOUTS}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_second_run_writes_the_same_bytes(name, folders, tmp_path):
    assert contents(write(name, tmp_path / "again")) == contents(folders[name])
    assert [path.name for path in tmp_path.iterdir()] == ["again"]


@pytest.mark.parametrize("name", LAYOUTS)
def test_the_real_reader_finds_the_classes_and_counts(name, folders, tmp_path):
    found, data = survey(folders[name]), read(folders[name], tmp_path / "out")
    assert (found.layout, found.up) == LAYOUTS[name]
    assert sorted(data.classes[label] for label in data.labels) == sorted(CLASSES * (TRAIN + TEST))
    if name != "shapenet":
        assert (data.splits == "test").sum() == len(CLASSES) * TEST
    assert "not the real" in (folders[name] / "GENERATED.txt").read_text()


@pytest.mark.parametrize("name", LAYOUTS)
def test_shapes_are_upright_once_read(name, tmp_path, monkeypatch):
    def spire(name, rng):
        return CONE.scaled(np.array([1, 1, rng.uniform(4, 8)])).normalised()

    monkeypatch.setattr(writers, "draw_shape", spire)
    points = read(write(name, tmp_path / "raw"), tmp_path / "out").points.reshape(-1, 3)
    assert points.std(0).argmax() == 2
    assert (points[:, 2] ** 3).mean() > 0  # the thin end is on top


def test_no_shape_is_in_two_splits_or_datasets(tmp_path, monkeypatch):
    # Compared as drawn, since each writer's own scaling would hide a copy.
    drawn = []

    def record(name, rng):
        drawn.append(draw_shape(name, rng))
        return drawn[-1]

    monkeypatch.setattr(writers, "draw_shape", record)
    for name in ("shapenet", "modelnet40", "scanobjectnn"):
        write(name, tmp_path / name)
    assert len({shape.vertices.tobytes() for shape in drawn}) == 3 * len(CLASSES) * (TRAIN + TEST)


def test_modelnet10_keeps_the_splits_of_modelnet40(folders, tmp_path):
    generate("modelnet10", tmp_path, classes=["chair"], train=TRAIN - 1, test=TEST)
    for split in ("train", "test"):
        small, large = (
            contents(top / "chair" / split) for top in (tmp_path, folders["modelnet40"])
        )
        assert set() < set(small.values()) <= set(large.values())


def test_meshes_have_the_habits_of_the_real_ones(folders):
    headers = {
        path.read_text().startswith("OFF\n") for path in folders["modelnet40"].rglob("*.off")
    }
    assert headers == {True, False}
    sides = [np.ptp(read_shape(p).vertices, axis=0) for p in folders["shapenet"].rglob("*.obj")]
    assert np.linalg.norm(sides, axis=1) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("ending", ["objectdataset", "scale75"])
def test_every_scan_has_an_object_and_a_background(folders, ending):
    (path,) = folders["scanobjectnn"].rglob(f"main_split/training_*{ending}.h5")
    with h5py.File(path) as file:
        assert file["data"].shape == (len(CLASSES) * TRAIN, 2048, 3)
        share = (file["mask"][:] == -1).mean(1)
    assert share.min() > 0
    assert share.max() < 0.6


def test_scans_are_noisy():
    box = BOX.normalised()
    xyz, background = scan(box, seeded(0))
    lid = xyz[~background & (np.linalg.norm(xyz[:, :2], axis=1) < 0.2) & (xyz[:, 2] > 0)]
    assert lid[:, 2].std() == pytest.approx(NOISE, rel=0.3)


def test_scans_miss_the_far_side():
    xyz, background = scan(SPHERE.normalised(), seeded(0))
    (near, far), _ = KDTree(xyz[~background]).query([[0, -0.25, 0.1], [0, 0.25, -0.1]])
    assert near < 0.05 < far


@pytest.mark.parametrize("name", ["shapenet", "scanobjectnn"])
def test_an_unknown_class_leaves_nothing_behind(name, tmp_path):
    with pytest.raises(UserError, match="'chair'"):
        generate(name, tmp_path / "out", classes=["chiar"], train=1, test=1)
    assert not list(tmp_path.iterdir())


def test_a_folder_in_use_is_refused(tmp_path):
    (tmp_path / "mine.txt").touch()
    with pytest.raises(UserError, match="not empty"):
        write("modelnet40", tmp_path)
