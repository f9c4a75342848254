import json
import shutil

import h5py
import numpy as np
import pytest

from pointtransfer.core.errors import UserError
from pointtransfer.data.prepare import prepare, prepare_files
from pointtransfer.data.prepared import Prepared

TRIANGLE = "OFF\n3 1 0\n0 0 0\n1 0 0\n{}\n3 0 1 2\n"


@pytest.fixture
def raw(tmp_path):
    """Two classes of six clouds, of 20 to 31 points."""
    for row in range(12):
        folder = tmp_path / "raw" / "ab"[row % 2]
        folder.mkdir(parents=True, exist_ok=True)
        np.save(folder / f"{row}.npy", np.random.default_rng(row).random((20 + row, 3)) + 5e6)
    return tmp_path / "raw"


def prepared(root, out, points=64, **options):
    prepare(root, out, points=points, **options)
    return Prepared.open(out)


def by_checksum(dataset):
    rows = zip(dataset.checksums, dataset.points, dataset.splits, strict=True)
    return {checksum: (points.tobytes(), split) for checksum, points, split in rows}


def test_small_clouds_are_filled_to_the_largest(raw, tmp_path):
    points = prepared(raw, tmp_path / "out").points
    assert (points.shape, points.dtype, points.flags.writeable) == ((12, 31, 3), np.float32, False)
    assert sorted(len(np.unique(cloud, axis=0)) for cloud in points) == list(range(20, 32))
    np.testing.assert_allclose(points.mean(axis=1), 0, atol=1e-6)
    np.testing.assert_allclose(np.linalg.norm(points, axis=2).max(axis=1), 1, atol=1e-6)


def test_names_and_workers_change_nothing(raw, tmp_path):
    (raw / "a/mesh.off").write_text(TRIANGLE.format("0 1 0"))
    first = prepared(raw, tmp_path / "first")
    for number, path in enumerate(sorted(raw.glob("*/*"))):
        path.rename(path.with_stem(f"new{99 - number}"))
    assert first.points.shape == (13, 64, 3)
    assert by_checksum(prepared(raw, tmp_path / "second", workers=2)) == by_checksum(first)


@pytest.mark.parametrize("points", [25, 64])
def test_a_loose_file_gets_the_points_that_it_has_in_a_dataset(raw, tmp_path, points):
    (raw / "a/mesh.off").write_text(TRIANGLE.format("0 1 0"))
    dataset = prepared(raw, tmp_path / "out", points, up="y")
    loose = [shutil.copy(raw / name, tmp_path) for name in dataset.ids]
    found = prepare_files(list(map(tmp_path.joinpath, loose)), points, "y")
    np.testing.assert_array_equal(found, dataset.points, strict=True)
    with pytest.raises(UserError, match=r"(?s)absent\.ply.*gone\.xyz"):
        prepare_files([raw / "gone.xyz", raw / "a/mesh.off", raw / "absent.ply"], points)


def test_up_and_points_leave_checksums_alone(raw, tmp_path):
    plain, turned = prepared(raw, tmp_path / "z"), prepared(raw, tmp_path / "y", up="y")
    np.testing.assert_allclose(turned.points[..., 2], plain.points[..., 1], atol=1e-6)
    assert (prepared(raw, tmp_path / "x", 8, up="x").checksums == plain.checksums).all()


def test_all_damage_is_named_at_once_and_nothing_is_left(raw, tmp_path):
    damaged = {
        "empty.ply": "",
        "cut.off": "OFF\n3 1 0\n0 0 0\n",
        "line.off": TRIANGLE.format("2 0 0"),
        "dot.xyz": "0.1 0.1 0.7\n" * 7,
        "void.xyz": "nan 1 1\n",
    }
    for name, text in damaged.items():
        (raw / "a" / name).write_text(text)
    with pytest.raises(UserError) as raised:
        prepare(raw, tmp_path / "out", points=8)
    assert [name for name in damaged if name not in str(raised.value)] == []
    assert list(tmp_path.iterdir()) == [raw]


def test_hdf5_damage_is_named_at_once(tmp_path):
    clouds = np.random.default_rng(0).random((2, 9, 3))
    contents = {
        "train0.h5: labels out of range": {"data": clouds, "label": [0, 1]},
        "train1.h5: it has 2 shapes, 1 labels": {"data": clouds, "label": [0]},
        "train2.h5: it has no array 'data'": {"points": clouds, "label": [0, 0]},
        "train3.h5: shape q": {
            "data": clouds * [[[1]], [[0]]],
            "label": [0, 0],
            "id": [b"p", b"q"],
        },
        "train4.h5: it is truncated": {"data": clouds, "label": [0, 0]},
    }
    for message, arrays in contents.items():
        with h5py.File(tmp_path / message.split(":")[0], "w") as file:
            file.update(arrays)
    (tmp_path / "train4.h5").write_bytes((tmp_path / "train4.h5").read_bytes()[:-9])
    (tmp_path / "classes.txt").write_text("only")
    with pytest.raises(UserError) as raised:
        prepare(tmp_path, tmp_path / "out", points=8)
    assert [message for message in contents if message not in str(raised.value)] == []


def test_columns_name_the_fields_of_a_dataset_and_of_loose_files(tmp_path):
    xyz = np.random.default_rng(0).random((30, 3))
    for name, rows in (("plain", xyz), ("timed", np.c_[xyz[:, 0] + 50, xyz])):
        (tmp_path / name).mkdir()
        np.save(tmp_path / name / "a.npy", rows)
    columns, expected = ["time", "x", "y", "z"], prepare_files([tmp_path / "plain/a.npy"], 30)
    prepare(tmp_path / "timed", tmp_path / "out", points=30, columns=columns)
    np.testing.assert_array_equal(Prepared.open(tmp_path / "out").points, expected)
    loose = prepare_files([tmp_path / "timed/a.npy"], 30, columns=columns)
    np.testing.assert_array_equal(loose, expected)


def test_what_is_dropped_is_logged(raw, tmp_path, caplog):
    (raw / "a/holes.xyz").write_text("0 0 0\nnan 0 0\n1 1 1\n0 inf 0\n")
    (raw / "scans").mkdir()
    assert np.isfinite(prepared(raw, tmp_path / "out").points).all()
    assert "2 rows that are non-finite or missed returns" in caplog.text
    assert "known format: scans" in caplog.text


def test_a_class_needs_training_shapes(raw, tmp_path):
    shutil.copytree(raw / "a", tmp_path / "split/a/train")
    shutil.copytree(raw / "b", tmp_path / "split/b/test")
    with pytest.raises(UserError, match="no training shapes of: b"):
        prepare(tmp_path / "split", tmp_path / "out", points=8)


def test_out_may_be_empty_or_complete(raw, tmp_path):
    (tmp_path / "out").mkdir()
    first = prepared(raw, tmp_path / "out", 8)
    before = by_checksum(first)
    assert prepared(raw, tmp_path / "out", 16).points.shape == (12, 16, 3)
    assert by_checksum(first) == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "raw"]


@pytest.mark.parametrize("name", ["points.npy", "manifest.json"])
@pytest.mark.parametrize("kept", [0, -10])
def test_a_damaged_prepared_file_is_named(raw, tmp_path, name, kept):
    prepare(raw, tmp_path / "out", points=8)
    path = tmp_path / "out" / name
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(UserError, match=name):
        Prepared.open(tmp_path / "out")


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(UserError, match="has format 2"):
        Prepared.open(tmp_path)


@pytest.mark.parametrize(
    ("pattern", "count"),
    [("modelnet10_off", 61), ("shapenet/ShapeNetCore.v2", 37), ("shapenet/*partanno*", 4)],
)
def test_real_tables_have_their_tops_up(real_data, tmp_path, pattern, count):
    dataset = prepared(next(real_data.glob(pattern)), tmp_path / "out", 1024)
    heights = dataset.points[dataset.labels == dataset.classes.index("table"), :, 2]
    assert len(dataset.ids) == count
    # Most of a table's surface is its top, so the centroid is nearer the top than the floor.
    assert heights.max(axis=1).mean() < -0.8 * heights.min(axis=1).mean()


def test_real_modelnet40_keeps_its_test_split(real_data, tmp_path):
    dataset = prepared(real_data / "modelnet40", tmp_path / "out", 16)
    assert (len(dataset.ids), (dataset.splits == "test").sum()) == (12311, 2468)
    names = [shape_id.rpartition("_")[0] for shape_id in dataset.ids]
    assert names == [dataset.classes[label] for label in dataset.labels]
