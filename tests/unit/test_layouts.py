import json
import subprocess
import sys
import zlib

import h5py
import numpy as np
import pytest

from pointtransfer.core.errors import UserError
from pointtransfer.data.layouts import LAYOUTS, PUBLISHED, survey
from pointtransfer.data.prepare import prepare
from pointtransfer.data.prepared import Prepared
from pointtransfer.data.sampling import checksum
from pointtransfer.io.geometry import Shape

CHAIR, BIN = "03001627", "02747177"
SCANS = "objectdataset_augmentedrot_scale75.h5"


def put(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def pole(name, up):
    """A cloud that is long along the up axis."""
    xyz = np.random.default_rng(zlib.crc32(name.encode())).random((20, 3))
    return xyz * np.where(np.array(["x", "y", "z"]) == up, 50, 1)


def put_shape(path, up="y", delimiter=" "):
    xyz = pole(str(path.parts[-4:]), up)
    rows = [delimiter.join(map(str, point)) for point in xyz]
    if path.suffix == ".obj":
        rows = [f"v {row}" for row in rows] + [f"f {i} {i + 1} {i + 2}" for i in range(1, 18)]
    put(path, "\n".join(rows))
    if path.suffix == ".npy":
        np.save(path, xyz)


def put_hdf5(path, labels, up="y"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file["data"] = [pole(f"{path.name}{row}", up) for row in range(len(labels))]
        file["label"] = labels


# Each writes one training shape of both classes, and a test shape of the chair.
def class_folders(root):
    for name in ("chair/train/a.xyz", "chair/Test/b.npy", "trash_bin/train/c.obj"):
        put_shape(root / name, "z")


def hdf5_folder(root):
    put_hdf5(root / "train.h5", [1, 0], "z")
    put_hdf5(root / "test.h5", [1], "z")
    put(root / "classes.txt", "trash_bin\r\nchair\r\n")


def modelnet_hdf5(root):
    for name, label in (("train0", 0), ("train1", 1), ("test0", 0)):
        put_hdf5(root / f"ply_data_{name}.h5", np.array([[label]], np.uint8))
    put(root / "shape_names.txt", "chair\ntrash_bin\n")
    put(root / "train_files.txt", "data/m/ply_data_train0.h5\ndata/m/ply_data_train1.h5\n")


def modelnet_resampled(root):
    for name in ("chair/chair_0001", "chair/chair_0002", "trash_bin/trash_bin_0001"):
        put_shape(root / f"{name}.txt", delimiter=",")
    for dataset, classes in (("modelnet40", ["chair", "trash_bin"]), ("modelnet10", ["chair"])):
        put(root / f"{dataset}_shape_names.txt", "\n".join(classes))
        put(root / f"{dataset}_train.txt", "\n".join(f"{name}_0001" for name in classes))
        put(root / f"{dataset}_test.txt", "chair_0002")


def scanobjectnn(root):
    for folder, tested in (("main_split", 4), ("main_split_nobg", 1), ("split1", 1)):
        put_hdf5(root / folder / f"training_{SCANS}", [4, 1])
        put_hdf5(root / folder / f"test_{SCANS}", [tested])
        put_hdf5(root / folder / "test_objectdataset.h5", [0])


def shapenet55(root):
    for name in (f"{CHAIR}-a-b", f"{CHAIR}-", f"{BIN}-a-c"):
        put_shape(root / f"shapenet_pc/{name}.npy")
    put(root / "ShapeNet-55/train.txt", f"{CHAIR}-a-b.npy\n{BIN}-a-c.npy\n")
    put(root / "ShapeNet-55/test.txt", f"{CHAIR}-.npy\n")


def shapenet_hdf5(root):
    names = {CHAIR: "chair", BIN: "ashcan"}
    for stem, synsets in (("train0", [BIN, CHAIR]), ("test0", [CHAIR])):
        put_hdf5(root / f"{stem}.h5", [[int(synset == CHAIR)] for synset in synsets])
        put(root / f"{stem}_id2name.json", json.dumps([names[s] for s in synsets]))
        put(root / f"{stem}_id2file.json", json.dumps([f"{s}/{stem}{s}.npy" for s in synsets]))


def shapenet_meshes(root):
    rows = [(CHAIR, "a", "train"), (CHAIR, "b", "test"), (BIN, "c", "train"), (BIN, "gone", "val")]
    for synset, model, _ in rows[:3]:
        put_shape(root / synset / model / "models/model_normalized.obj")
    put(root / BIN / "gone/models/model_normalized.json")
    listed = "".join(f"1,{synset},{synset},{model},{split}\n" for synset, model, split in rows)
    put(root / "all.csv", f"id,synsetId,subSynsetId,modelId,split\n{listed}")


def shapenet_parts(root):
    put(root / "synsetoffset2category.txt", f"Chair\t{CHAIR}\n")
    for split, ids in (("train", [f"{CHAIR}/a", f"{BIN}/c"]), ("test", [f"{CHAIR}/b"])):
        entries = json.dumps([f"shape_data/{name}" for name in ids])
        put(root / f"train_test_split/shuffled_{split}_file_list.json", entries)
        for name in ids:
            put_shape(root / f"{name}.txt")


def shapenet_parts_hdf5(root):
    modelnet_hdf5(root)
    (root / "shape_names.txt").unlink()
    put(root / "all_object_categories.txt", f"Chair\t{CHAIR}\nBin\t{BIN}\n")


@pytest.mark.parametrize("top", ["", "download/Pack"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_labelled_upright_shapes(tmp_path, layout, top):
    root = tmp_path / "raw"
    globals()[layout](root / top)
    for path in list(root.rglob("*")):
        for clutter in (f"._{path.name}", ".DS_Store", "Icon\r", "README.txt", "Thumbs.db"):
            put(path.with_name(clutter), "clutter")
    put(root / "__MACOSX/chair/a.off")

    found = survey(root)
    prepare(root, tmp_path / "out", points=16)
    prepared = Prepared.open(tmp_path / "out")
    assert (found.layout, found.classes) == (layout, prepared.classes)
    assert list(found.files) == sorted(found.files)
    names = [prepared.classes[label].removeprefix("trash_") for label in prepared.labels]
    seen = sorted(zip(names, prepared.splits, strict=True))
    assert seen == [("bin", "train"), ("chair", "test"), ("chair", "train")]
    assert (prepared.points.std(axis=1).argmax(axis=1) == 2).all()


@pytest.mark.parametrize("layout", [n for n in LAYOUTS if n in PUBLISHED and "shapenet" in n])
def test_a_shapenet_model_keeps_its_lowest_synset(tmp_path, layout):
    cellphone, telephone = "02992529", "04401088"
    entries = [(telephone, "both"), (telephone, "own"), (cellphone, "both"), (CHAIR, "")]
    entries = entries[: 4 if layout == "shapenet55" else 3]
    entries += [(telephone, "")] * (layout == "shapenet55")  # real entries that lack a model's id
    root = tmp_path / "raw"
    if layout == "shapenet_hdf5":
        put_hdf5(root / "train0.h5", [0, 0, 1])
        put(root / "train0_id2name.json", json.dumps(["phone"] * 3))
        put(root / "train0_id2file.json", json.dumps([f"{s}/{m}.npy" for s, m in entries]))
    else:
        form = {
            "shapenet55": "shapenet_pc/{}-{}.npy",
            "shapenet_meshes": "{}/{}/models/model_normalized.obj",
            "shapenet_parts": "{}/{}.txt",
        }[layout]
        for entry in entries:
            put_shape(root / form.format(*entry))
    if layout == "shapenet_parts":
        put(root / "synsetoffset2category.txt")
    prepare(root, tmp_path / "out", points=20)
    prepared = Prepared.open(tmp_path / "out")
    named = zip(prepared.ids, prepared.labels, strict=True)
    assert [prepared.classes[label] for name, label in named if "both" in name] == ["cellphone"]
    assert len(prepared.ids) == len(entries) - 1
    if layout == "shapenet_hdf5":
        rows = [Shape(pole(f"train0.h5{row}", "y")) for row in (1, 2)]
        assert prepared.checksums.tolist() == list(map(checksum, rows))


def test_files_include_the_lists_of_the_preferred_dataset(tmp_path):
    modelnet_resampled(tmp_path)
    assert survey(tmp_path, "mine").classes == ("chair", "trash_bin")
    assert [path.stem for path in survey(tmp_path, "modelnet10").files] == [
        *("chair_0001", "chair_0002"),
        *("modelnet10_shape_names", "modelnet10_test", "modelnet10_train"),
    ]


def test_labels_without_names_are_numbered_classes(tmp_path):
    put_hdf5(tmp_path / "train.h5", [10, 2, 1])
    assert survey(tmp_path).classes == ("1", "2", "10")


@pytest.mark.parametrize(
    ("files", "classes"),
    [
        (["bus/a.xyz", "train/a.xyz", "notes.txt"], ("bus", "train")),
        (["train/bus/a.xyz", "train/car/a.xyz", "test/bus/a.xyz"], ("bus", "car")),
        (["top/bus/train/a.xyz", "top/notes.txt"], ("bus",)),
    ],
)
def test_kinds_of_class_folder(tmp_path, files, classes):
    for name in files:
        put(tmp_path / name)
    assert survey(tmp_path).classes == classes


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (["a/train/1.off", "b/1.off"], "mixes"),
        (["a/train/1.off", "a/1.off"], "mixes"),
        (["a/1.off", "b/1.off", "b/more/2.off"], "b/more/2.off"),
        (["a/1.off", "loose.off"], "loose.off"),
        (["train/1.off", "2.off"], "files outside them"),
        (["notes.txt"], "no known layout"),
        (["a.zip"], "no known layout"),
        ([".DS_Store"], "is empty"),
        ([], "(?s)does not exist.*shapenet_meshes"),
        (["one/a/1.off", "two/a/1.off"], "several datasets"),
        (["a/1.off", "b/1.off", "packed/train.h5"], "several datasets"),
        ([f"main_split/training_{SCANS}"], f"test_{SCANS}"),
        (["ply_data_train0.h5"], "shape_names.txt"),
        (["train.h5"], "not HDF5"),
    ],
)
def test_unclear_folders_are_explained(tmp_path, files, cause):
    for name in files:
        put(tmp_path / "raw" / name)
    with pytest.raises(UserError, match=cause) as raised:
        survey(tmp_path / "raw")
    assert str(tmp_path / "raw") in str(raised.value)


@pytest.mark.parametrize(
    ("write", "lost"),
    [
        (modelnet_hdf5, "ply_data_train1.h5"),
        (modelnet_resampled, "chair/chair_0002.txt"),
        (shapenet55, f"shapenet_pc/{BIN}-a-c.npy"),
        (shapenet_parts, f"{CHAIR}/b.txt"),
    ],
)
def test_a_listed_file_may_not_be_missing(tmp_path, write, lost):
    write(tmp_path)
    (tmp_path / lost).unlink()
    with pytest.raises(UserError, match=f"missing.*{(tmp_path / lost).stem}"):
        survey(tmp_path)


def test_a_survey_imports_nothing_heavy(tmp_path):
    class_folders(tmp_path)
    script = (
        "import pathlib, sys; from pointtransfer.data.layouts import survey;"
        "survey(pathlib.Path(sys.argv[1]));"
        "print({'torch', 'trimesh', 'scipy', 'h5py'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path]).strip() == b"set()"
