"""Scenes that are read a part at a time, and copied with their classes."""

import laspy
import numpy as np
import pytest
from laspy.vlrs.vlrlist import VLRList

from cloud_writers import write_cloud
from pointtransfer.data.rooms.tiles import tiles_of
from pointtransfer.io import parts
from pointtransfer.io.formats import read_shape
from pointtransfer.io.parts import copy_with_classes, read_parts
from pointtransfer.tasks.segmentation.spooling import Spool

XYZ = (np.random.default_rng(0).random((250, 3)) * [20, 3, 2] + [512_000, 5_403_000, 0]).round(3)
IS_HIGH = XYZ[:, 2] > 1


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(parts, "PART_POINTS", 64)


def copy(path, out, classes=("2", "6"), codes=(2, 6)):
    found = ((1 * (one.vertices[:, 2] > 1), one.vertices[:, 2] / 2) for one in read_parts(path))
    copy_with_classes(path, out, classes, codes, found)
    return out


def surveyed(path, version, point_format):
    header = laspy.LasHeader(version=version, point_format=point_format)
    header.scales, header.offsets = [0.001, 0.001, 0.0005], [512_000, 5_403_000, -7]
    header.file_source_id, header.system_identifier = 77, "a scanner"
    header.add_extra_dim(laspy.ExtraBytesParams("echo", "u2"))
    header.vlrs.append(laspy.VLR("surveyor", 1, "notes", b"\x00\xffbytes"))
    las = laspy.LasData(header)
    las.points = laspy.ScaleAwarePointRecord.zeros(len(XYZ), header=header)
    las.points.array.view(np.uint8)[:] = np.arange(las.points.array.nbytes) % 251
    las.xyz, las.gps_time = XYZ, np.arange(len(XYZ))
    if version == "1.4":
        las.evlrs = VLRList([laspy.VLR("LASF_Projection", 2112, "WKT", b'PROJCS["ours"]\0')])
    las.write(path, laz_backend=laspy.LazBackend.Lazrs)
    return path


@pytest.mark.parametrize(("version", "point_format"), [("1.2", 3), ("1.4", 7)])
@pytest.mark.parametrize(("given", "written"), [("las", "las"), ("laz", "las"), ("las", "laz")])
def test_las_keeps_every_byte_but_the_classes(tmp_path, version, point_format, given, written):
    path = surveyed(tmp_path / f"in.{given}", version, point_format)
    out = copy(path, tmp_path / f"out.{written}")
    one_thread = {"laz_backend": laspy.LazBackend.Lazrs}
    before, after = laspy.read(path, **one_thread), laspy.read(out, **one_thread)
    before.classification = np.where(IS_HIGH, 6, 2)
    assert after.points.array.tobytes() == before.points.array.tobytes()
    assert after.header.are_points_compressed == (written == "laz")
    assert after.vlrs.get_by_id("surveyor")[0].record_data == b"\x00\xffbytes"
    assert [one.string for one in after.evlrs or ()] == ['PROJCS["ours"]'] * (version == "1.4")
    assert (after.xyz == before.xyz).all() and after.header.file_source_id == 77
    if given == written:
        start = before.header.offset_to_point_data
        assert out.read_bytes()[:start] == path.read_bytes()[:start]


@pytest.mark.parametrize("kind", ["ascii.ply", "binary.ply"])
def test_ply_gains_two_properties_and_keeps_its_faces(tmp_path, kind):
    path = write_cloud(tmp_path / kind, XYZ, np.arange(250))
    face = b"3 0 1 2\r\n" if "ascii" in kind else b"\3" + np.arange(3, dtype="<i4").tobytes()
    faces = b"element face 1\nproperty list uchar int vertex_indices\nend_header"
    path.write_bytes(path.read_bytes().replace(b"end_header", faces) + face)
    out = copy(path, tmp_path / "out.ply", ("low wall", "roof\nend_header"), None)
    shape = read_shape(out)
    assert (shape.vertices == XYZ).all() and shape.triangles.tolist() == [[0, 1, 2]]
    assert shape.columns()["label"].tolist() == list(range(250))
    assert (shape.columns()["predicted_class"] == IS_HIGH).all()
    np.testing.assert_allclose(shape.columns()["predicted_confidence"], XYZ[:, 2] / 2, atol=1e-4)
    assert b"comment predicted_class 0 'low wall'" in out.read_bytes()
    assert b"comment relev\xe9" in out.read_bytes()
    with pytest.raises(ValueError, match="has a predicted_class already"):
        copy(out, tmp_path / "again.ply")


@pytest.mark.parametrize(
    ("out", "codes", "cause"),
    [
        ("out.las", None, "classes are words"),
        ("out.laz", (2, 40), "point format 0 holds classes up to 31, and the model has 40"),
        ("out.ply", (2, 6), "cannot keep its header"),
    ],
)
def test_what_las_cannot_hold_is_refused(tmp_path, out, codes, cause):
    with pytest.raises(ValueError, match=cause):
        copy(write_cloud(tmp_path / "a.las", XYZ, np.zeros(250)), tmp_path / out, codes=codes)
    assert not (tmp_path / out).exists()


@pytest.mark.parametrize("kind", ["a.las", "a.laz", "ascii.ply", "binary.ply"])
def test_a_truncated_file_is_refused(tmp_path, kind):
    path = write_cloud(tmp_path / kind, XYZ, np.zeros(250))
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(ValueError, match=r"truncated|damaged"):
        list(read_parts(path))


def test_parts_on_disk_make_the_tiles_of_training(tmp_path):
    xyz = np.insert(XYZ, 100, np.nan, 0)
    spool, seen = Spool(tmp_path, "z", 1, False, ()), []
    spool.fill(read_parts(write_cloud(tmp_path / "binary.ply", xyz, np.zeros(251))))

    def label(tile, block_sizes):
        seen.append((tile.points.tolist(), block_sizes))
        return np.full(len(tile.points), len(seen)), tile.points[:, 2]

    labels, heights = map(np.concatenate, zip(*spool.labelled(label), strict=True))
    tiles = list(tiles_of(XYZ, "0", "z", 1))
    assert seen == [(tile.points.tolist(), tile.block_sizes) for tile in tiles] and len(seen) == 3
    assert labels[100] == -1
    for number, tile in enumerate(tiles, 1):
        assert (np.delete(labels, 100)[tile.rows] == number).all()
        assert (np.delete(heights, 100)[tile.rows] == tile.points[:, 2]).all()
