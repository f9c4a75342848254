"""KITTI's raw drives, and the downloads of all three datasets."""

import io
import math
import re
import shutil
import zipfile
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree
from test_detection_data import contents, cut, swap, write, write_kitti, write_official

from local_server import local_server
from pointtransfer.cells.data import Download
from pointtransfer.core.errors import UserError
from pointtransfer.core.resources import Resources
from pointtransfer.data import download
from pointtransfer.data.detection import held_out, kitti, kitti_raw, sunrgbd
from pointtransfer.data.detection.drives import Drives
from pointtransfer.data.detection.held_out import require_held_out
from pointtransfer.registry.catalogue import CATALOGUE, Archive, Mirror
from pointtransfer.synthetic.kitti_raw import KEY_FRAMES, generate_kitti_raw

DAY = "2011_09_26"
FIRST, SECOND, HELD_OUT = (f"{DAY}_drive_{number:04}_sync" for number in (1, 5, 9))
CALIBRATION = "calib_time: 25-May-2012 16:47:16\nR: 0.8 -0.6 0 0.6 0.8 0 0 0 1\nT: -0.8 0.3 -0.7\n"
LANDMARKS = np.array([[30.0, 5, 1], [-12, 40, 3]])  # east, north and up from the start


def turning(first, second, angle):
    matrix = np.eye(3)
    matrix[first, first] = matrix[second, second] = math.cos(angle)
    matrix[second, first], matrix[first, second] = math.sin(angle), -math.sin(angle)
    return matrix


def write_drive(root, name, numbers=range(0, 20, 5), lacking=()):
    """A car that climbs, turns and sways past two landmarks."""
    write(root / DAY / "calib_imu_to_velo.txt", CALIBRATION)
    for number in numbers:
        east, north, up, roll, pitch, yaw = number * np.array([0.5, 0.3, 0.02, 0.002, -0.003, 0.02])
        latitude = 49 + math.degrees(north / 6378137)
        longitude = 8 + math.degrees(east / 6378137 / math.cos(math.radians(49)))
        row = [latitude, longitude, 110 + up, roll, pitch, yaw, *[0] * 24]
        write(root / f"{DAY}/{name}/oxts/data/{number:010}.txt", " ".join(map(str, row)) + "\n")
        attitude = turning(0, 1, yaw) @ turning(2, 0, pitch) @ turning(1, 2, roll)
        from_imu = (LANDMARKS - [east, north, up]) @ attitude
        from_lidar = from_imu @ turning(0, 1, math.atan2(0.6, 0.8)).T + [-0.8, 0.3, -0.7]
        if number not in lacking:
            sweep = np.float32(np.c_[from_lidar, [number / 100, 0.5]])
            write(root / f"{DAY}/{name}/velodyne_points/data/{number:010}.bin", sweep.tobytes())
    return root


def prepared(root):
    kitti_raw.prepare_kitti_raw(root, out := root.with_name(f"{root.name}.prepared"))
    return out


def drives_read(root):
    return {path.parents[2].name for path in kitti_raw.survey(root).files if path.suffix == ".bin"}


def test_landmarks_coincide_and_windows_keep_time_across_missing_sweeps(tmp_path):
    root = write_drive(tmp_path / "raw", FIRST, range(0, 65, 5), lacking=(15, 30))
    sweeps = Drives.open(prepared(write_drive(root, SECOND)))
    numbers = [0, 10, 20, 40, 50, 60, 0, 10]
    windows = [(0, 3), (0, 3), (0, 4), (2, 6), (3, 6), (3, 6), (6, 8), (6, 8)]
    assert [sweeps.window(i) for i in range(len(sweeps))] == [range(*ends) for ends in windows]
    for i in range(len(sweeps)):
        for j in sweeps.window(i):
            moved = sweeps.points(j, frame_of=i)
            np.testing.assert_allclose(moved[:, :3], sweeps.points(i, i)[:, :3], atol=1e-3)
            np.testing.assert_array_equal(moved[:, 3], np.float32([numbers[j] / 100, 0.5]))
            assert moved.dtype == np.float32


def test_the_usual_held_out_drives_stay_out_with_no_mapping(tmp_path):
    root = write_drive(tmp_path / "raw", HELD_OUT)
    for path in (root, root / DAY, root / DAY / HELD_OUT):
        with pytest.raises(UserError, match=f"such as {HELD_OUT}, holds held-out frames"):
            kitti_raw.survey(path)
    shutil.copytree(root / DAY / HELD_OUT, root / DAY / "renamed")
    write_drive(root, FIRST)
    assert drives_read(root) == drives_read(root / DAY / FIRST) == {FIRST}
    assert len(Drives.open(prepared(root))) == 2


def test_a_list_of_ones_own_holds_out_more_drives(tmp_path):
    for name in (FIRST, SECOND, HELD_OUT):
        write_drive(tmp_path, name)
    write(tmp_path / "ImageSets/val.txt", "000001\r\n")
    with pytest.raises(UserError, match=r"val\.txt is not the usual list.*devkit_object\.zip"):
        kitti_raw.survey(tmp_path)
    rows = (f"{DAY} {name} 0000000003\r\n" for name in (FIRST, HELD_OUT, SECOND))
    write(tmp_path / "mapping/train_mapping.txt", "".join(rows))
    write(tmp_path / "mapping/train_rand.txt", "2,3,1")
    assert drives_read(tmp_path) == drives_read(tmp_path / DAY) == {FIRST}
    assert tmp_path / "ImageSets/val.txt" in kitti_raw.survey(tmp_path).files
    require_held_out(["000001"], sweeps := prepared(tmp_path))
    with pytest.raises(UserError, match="may have seen its drives"):
        require_held_out(["000001", "000002"], sweeps)
    write(tmp_path / "mapping/train_rand.txt", "2,3")
    with pytest.raises(UserError, match=r"train_rand\.txt: it is not an order of the 3 rows"):
        kitti_raw.survey(tmp_path)


def test_archives_unpacked_one_by_one_on_windows_give_the_same_sweeps(tmp_path):
    clean = write_drive(write_drive(tmp_path / "clean", FIRST), SECOND)
    messy = tmp_path / "messy"
    for name in (FIRST, SECOND):
        (write_drive(messy / name, name) / DAY / "calib_imu_to_velo.txt").unlink()
    write(messy / f"{DAY}_calib/{DAY}/calib_imu_to_velo.txt", CALIBRATION)
    write_drive(messy / "unfinished copy", FIRST, [0])
    for path in list(messy.rglob("*")):
        if path.suffix == ".txt":
            write(path, "\ufeff" + path.read_text().replace("\n", " \r\n\r\n"))
        for stray in ("._0000000010.bin", "Thumbs.db") * path.is_dir():
            write(path / stray, b"\0")
    assert contents(prepared(messy)) == contents(prepared(clean))


@pytest.mark.parametrize(
    ("name", "harm", "cause"),
    [
        (f"{FIRST}/velodyne_points/data/0000000010.bin", cut(-1), "cut off"),
        (f"{FIRST}/oxts/data/0000000010.txt", cut(-9), "has 26 numbers, not 30"),
        (f"{FIRST}/oxts/data/0000000000.txt", swap("49.0", "nan"), "has 'nan'"),
        (f"{FIRST}/oxts/data/0000000000.txt", swap("49.0", "490"), "latitude"),
        (f"{FIRST}/oxts/data/0000000010.txt", None, "is missing"),
        ("calib_imu_to_velo.txt", cut(-6), "T has 2 numbers, not 3"),
        ("calib_imu_to_velo.txt", swap("-0.6", "0.6"), "R is not a rotation"),
        ("calib_imu_to_velo.txt", None, "is missing"),
    ],
)
def test_a_damaged_file_is_named_with_the_cause(name, harm, cause, tmp_path):
    path = write_drive(tmp_path / "raw", FIRST) / DAY / name
    write(path, harm(path.read_bytes())) if harm else path.unlink()
    with pytest.raises(UserError, match=f"{re.escape(str(path))}.*{cause}"):
        prepared(tmp_path / "raw")


def test_a_folder_without_key_frames_is_named(tmp_path):
    with pytest.raises(UserError, match="holds no drive"):
        kitti_raw.survey(tmp_path)
    with pytest.raises(UserError, match=f"{FIRST}/velodyne_points/data has no key frame"):
        kitti_raw.survey(write_drive(tmp_path, FIRST, [3]))


def test_format_1_sweeps_open():
    sweeps = Drives.open(Path(__file__).parents[1] / "stored/format1/sweeps")
    assert (len(sweeps), sweeps.window(1)) == (2, range(2))
    np.testing.assert_allclose(sweeps.points(1, 0)[:, :3], sweeps.points(0, 0)[:, :3], atol=1e-3)


def test_generated_sweeps_line_up_and_test_drives_are_held_out(tmp_path):
    generate_kitti_raw(tmp_path / "raw", train=1, test=1)
    assert len(list(tmp_path.glob("raw/*/*_sync"))) == 2
    sweeps = Drives.open(prepared(tmp_path / "raw"))
    assert len(sweeps) == KEY_FRAMES
    own, moved, unmoved = (sweeps.points(*pair)[:, :3] for pair in ((2, 2), (3, 2), (3, 3)))
    tree = KDTree(own[own[:, 2] > -1])
    near, far = (np.median(tree.query(p[p[:, 2] > -1][::20])[0]) for p in (moved, unmoved))
    assert near < 0.1 < 0.3 < far


def test_no_held_out_drive_is_downloaded():
    archives = CATALOGUE["kitti_raw"].packs["drives"].archives
    urls = {archive.name.removesuffix(".zip"): archive.mirrors[0].url for archive in archives}
    drives = {name for name in urls if name.endswith("_sync")}
    assert (len(drives), len(held_out.USUAL), drives & held_out.USUAL) == (106, 45, set())
    assert urls.keys() - drives == {f"{name[:10]}_calib" for name in drives}
    assert urls[FIRST].endswith(f"/raw_data/{DAY}_drive_0001/{FIRST}.zip")


@pytest.mark.parametrize("reader", [sunrgbd, kitti, kitti_raw], ids=lambda reader: reader.LAYOUT)
def test_a_download_unpacks_just_what_its_reader_needs(reader, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    source, bodies = tmp_path / "source", {}
    if reader is kitti:
        write(write_kitti(source) / "testing/velodyne/000000.bin", "unlabelled")
        bodies = {name: (source / "ImageSets" / name).read_bytes() for name in kitti.LISTS}
        shutil.rmtree(source / "ImageSets")
    else:
        write_official(source) if reader is sunrgbd else write_drive(source, FIRST)
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        for path, content in contents(source).items():
            archive.writestr(path.as_posix(), content)
    bodies["all.zip"] = zipped.getvalue()

    entry = CATALOGUE[reader.LAYOUT]
    with local_server() as server:
        mirrors = {
            name: Mirror(
                url=server.add(f"/{name}", body), checksum=f"sha256:{sha256(body).hexdigest()}"
            )
            for name, body in bodies.items()
        }
        archives = tuple(Archive(name=name, mirrors=[mirror]) for name, mirror in mirrors.items())
        cell = Download(tmp_path, archives, True, reader.LAYOUT, next(iter(entry.packs)), ())
        download.run(cell, Resources())
    found = reader.survey(cell.folder)
    assert {path.relative_to(cell.folder) for path in found.files} == contents(cell.folder).keys()
    assert (reader.LAYOUT, found.classes) == (cell.layout, entry.classes)
