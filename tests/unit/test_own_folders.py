"""What `init` and a survey make of a folder of a user's files."""

import h5py
import numpy as np
import pytest
import yaml

from cloud_writers import write_cloud
from pointtransfer.cli.init import init
from pointtransfer.core.errors import UserError
from pointtransfer.data.layouts import list_dataset, survey


def cloud(seed=0, count=120):
    return np.random.default_rng(seed).random((count, 3)).round(3)


def put(root, names):
    for seed, name in enumerate(names):
        write_cloud(root / name, cloud(seed), np.arange(120) / 7)


def start(tmp_path, **options):
    init(tmp_path / "study", tmp_path / "data", None, None, None, **options)
    return yaml.safe_load((tmp_path / "study" / "config.yaml").read_text())


def test_init_reads_every_format_and_names_the_files_that_it_does_not(tmp_path, capsys):
    root = tmp_path / "data"
    put(
        root, [f"{name}/{kind}" for name in ("bolt", "nut") for kind in ("a.xyz", "a.e57", "a.npz")]
    )
    np.savetxt(root / "nut" / "b.asc", cloud(9))
    for name in ("bolt/b.glb", "bolt/b.xyz.gz", "loose.txt"):
        (root / name).write_text("1 2 3")
    for name in ("README.rst", "LICENSE", "bolt/a.mtl", "bolt/a.png", "nut/Thumbs.db", "a.json"):
        (root / name).touch()
    start(tmp_path)
    assert [line.partition(": ")[2] for line in capsys.readouterr().out.splitlines()[:3]] == [
        "Passed over files in a format that is not read: bolt/b.glb, bolt/b.xyz.gz",
        "Passed over files outside the classes: loose.txt",
        "7 labelled shapes in 2 classes, read as z up.",
    ]


def test_a_folder_with_nothing_readable_says_why(tmp_path):
    (tmp_path / "a.glb").write_text("glTF")
    np.ones(9, "<f4").tofile(tmp_path / "b.bin")
    with pytest.raises(UserError, match=r"(?s)b\.bin: .*--columns.*not read: a\.glb"):
        survey(tmp_path)
    assert survey(tmp_path, columns=["x", "y", "z"]).files == (tmp_path / "b.bin",)


def test_init_names_a_file_that_cannot_be_read(tmp_path):
    write_cloud(tmp_path / "data" / "a.las", cloud(), np.arange(120) % 2)
    (tmp_path / "data" / "old.laz").write_bytes(b"LASF")
    with pytest.raises(UserError, match=r"old\.laz: it is truncated"):
        start(tmp_path)


def test_one_file_does_not_decide_whether_a_folder_holds_scenes(tmp_path):
    for root, labelled in (("tiles", (0, 1, 1)), ("shapes", (1, 0, 0))):
        (tmp_path / root).mkdir()
        for size, has_labels in enumerate(labelled, 1):
            xyz, labels = cloud(size, 50 * size), np.arange(50 * size) % 2
            if root == "tiles":
                write_cloud(tmp_path / root / f"{size}a.las", xyz, labels * has_labels)
            else:
                np.save(tmp_path / root / f"{size}.npy", np.c_[xyz, labels] if has_labels else xyz)
    assert survey(tmp_path / "tiles").holds == "scenes"
    assert survey(tmp_path / "shapes").holds == "unlabelled shapes"


@pytest.mark.parametrize(("suffix", "header"), [(".pts", "120"), (".txt", "")])
def test_blue_is_no_label(tmp_path, suffix, header):
    rng = np.random.default_rng(0)
    rows = np.c_[cloud(), rng.integers(-2000, 2000, 120), rng.integers(100, 130, (120, 3))]
    np.savetxt(tmp_path / f"a{suffix}", rows, "%g", header=header, comments="")
    assert survey(tmp_path).holds == "unlabelled shapes"
    assert survey(tmp_path, columns=[*"xyz___", "label"]).holds == "scenes"


def test_a_label_after_a_colour_is_one(tmp_path):
    colours = np.random.default_rng(0).integers(0, 256, (120, 3))
    np.savetxt(tmp_path / "a.txt", np.c_[cloud(), colours, np.arange(120) % 13])
    assert survey(tmp_path).holds == "scenes"


def test_labels_that_differ_only_in_case_are_refused(tmp_path):
    put(tmp_path / "shapes", ["train/Nut/a.xyz", "test/nut/a.xyz", "train/bolt/a.xyz"])
    with pytest.raises(UserError, match="Nut and nut"):
        survey(tmp_path / "shapes")
    (tmp_path / "scenes").mkdir()
    for name, label in (("a", "Ground"), ("b", "ground")):
        (tmp_path / "scenes" / f"{name}.csv").write_text(
            f"x,y,z,label\n1,2,3,{label}\n4,5,6,roof\n"
        )
    with pytest.raises(UserError, match="Ground and ground"):
        survey(tmp_path / "scenes")


def test_blocks_carry_the_columns(tmp_path):
    rows = np.c_[np.arange(120), cloud()]
    (tmp_path / "loose").mkdir()
    np.savetxt(tmp_path / "loose" / "a.xyz", rows)
    with h5py.File(tmp_path / "many.h5", "w") as file:
        file["data"] = [np.r_[rows, np.zeros((5, 4))]]
    for path in (tmp_path / "loose", tmp_path / "many.h5"):
        (block,), _ = list_dataset(path, columns=["time", "x", "y", "z"])[1].blocks()
        np.testing.assert_array_equal(block.read()[0].without_non_finite().vertices, cloud())


def test_init_writes_the_columns_into_the_config(tmp_path):
    put(tmp_path / "data", ["bolt/a.xyz", "nut/a.xyz"])
    assert start(tmp_path, columns=[*"xyz_"])["datasets"]["own"]["columns"] == [*"xyz_"]


def test_an_open_quotation_mark_hides_no_row_of_a_table(tmp_path):
    put(tmp_path, ["1a.xyz", "2a.xyz", "3a.xyz"])
    (tmp_path / "labels.csv").write_text('1a.xyz,nut\n2a.xyz,"bolt\n3a.xyz,nut\n')
    with pytest.raises(UserError, match="line 3: a quotation mark"):
        survey(tmp_path)
