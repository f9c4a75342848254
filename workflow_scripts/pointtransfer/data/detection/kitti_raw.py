"""KITTI's raw drives: <day>/<drive>/{velodyne_points,oxts}/data/<n>.*, and a calibration a day."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from pointtransfer.core.errors import UserError
from pointtransfer.data.checksums import Planned
from pointtransfer.data.detection.drives import FORMAT
from pointtransfer.data.detection.held_out import OWN_LIST, held_out_drives
from pointtransfer.data.detection.lists import check_rotation, numbers, read_ids, require_files
from pointtransfer.data.detection.prepare import MOST_NAMED
from pointtransfer.data.detection.velodyne import read_lidar, read_matrices
from pointtransfer.data.engine import Draft, Inventory, blaming, read_all
from pointtransfer.data.layouts._folder import Folder
from pointtransfer.io.text import read_rows

LAYOUT = "kitti_raw"
LIDAR, OXTS, CALIBRATION = "velodyne_points/data", "oxts/data", "calib_imu_to_velo.txt"
KEY_FRAME_STEP = 10  # the lidar turns ten times a second
WINDOW = 2  # key frames on either side
OXTS_VALUES = 30
EARTH_METRES = 6_378_137
MOST_LEVELS = 5
_DRIVE = re.compile(r"\d{4}_\d\d_\d\d_drive_\d{4}_sync")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Drive:
    path: Path
    calibration: Path
    key_frames: Sequence[int]

    def files(self, number: int) -> tuple[Path, Path]:
        """Paired by name, since some drives lack a few frames."""
        return self.path / f"{LIDAR}/{number:010}.bin", self.path / f"{OXTS}/{number:010}.txt"


def survey(root: Path) -> Inventory:
    """What `root` holds, without opening any frame."""
    _, _, files = _list_drives(root)
    return Inventory((), tuple(sorted(files, key=str)))


def prepare_kitti_raw(
    root: Path, out: Path, *, workers: int = 1, planned: Planned | None = None
) -> None:
    drives, held_out, read = _list_drives(root)
    own_lists = sorted(file for file in read if file.match(OWN_LIST))
    logger.info("Reading %d drives; %d more hold held-out frames", len(drives), len(held_out))
    poses = np.concatenate(list(read_all(_read_poses, drives, workers)))
    files = [drive.files(number)[0] for drive in drives for number in drive.key_frames]
    counts = []
    with Draft(out, planned, read) as draft:
        for points in read_all(read_lidar, files, workers, most_named=MOST_NAMED):
            draft.append(points=points)
            counts.append(len(points))
        draft.append(poses=poses, windows=_windows(drives))
        manifest = {
            "layout": LAYOUT,
            "classes": [],
            "splits": ["train"] * len(files),
            "counts": counts,
            "drives": {drive.path.name: drive.key_frames for drive in drives},
            "held_out": held_out,
            "own_held_out_frames": [name for file in own_lists for name in read_ids(file)],
        }
        draft.finish(FORMAT, manifest)


def imu_poses(rows: np.ndarray) -> np.ndarray:
    """(n, 4, 4) from oxts rows, in metres east, north and up from the first."""
    latitude, longitude = np.radians(rows[:, :2].T)
    scale = EARTH_METRES * np.cos(latitude[0])  # Mercator's projection, true at the start
    north = scale * np.log(np.tan(np.pi / 4 + latitude / 2))
    positions = np.column_stack([scale * longitude, north, rows[:, 2]])
    poses = np.tile(np.eye(4), (len(rows), 1, 1))
    poses[:, :3, :3] = Rotation.from_euler("xyz", rows[:, 3:6]).as_matrix()
    poses[:, :3, 3] = positions - positions[0]
    return poses


def _read_poses(drive: Drive) -> np.ndarray:
    """The lidar's, at each key frame."""
    with blaming(drive.calibration):
        rotation, shift = read_matrices(drive.calibration, R=3, T=1)
        check_rotation(rotation, "R")
    imu_to_lidar = np.block([[rotation, shift], [np.eye(4)[3:]]])
    rows = [_read_oxts(drive.files(number)[1]) for number in drive.key_frames]
    return imu_poses(np.array(rows)) @ np.linalg.inv(imu_to_lidar)


def _read_oxts(path: Path) -> np.ndarray:
    with blaming(path):
        row = numbers([word for row in read_rows(path).values() for word in row], OXTS_VALUES, "it")
        if abs(row[0]) >= 90 or abs(row[1]) > 180:
            raise ValueError("it does not start with a latitude and a longitude")
    return row


def _windows(drives: Sequence[Drive]) -> np.ndarray:
    """By time, so that a window does not jump over missing frames."""
    windows, start, reach = [], 0, WINDOW * KEY_FRAME_STEP
    for drive in drives:
        times = np.array(drive.key_frames)
        windows.append(start + times.searchsorted(times[:, None] + [-reach, reach + 1]))
        start += len(times)
    return np.concatenate(windows, dtype=np.int64)


def _list_drives(root: Path) -> tuple[list[Drive], list[str], set[Path]]:
    """The drives to use, the names of those held out, and every file that is read."""
    with blaming(root):
        folders = [folder for _, folder in Folder(root).walk(MOST_LEVELS, _may_hold_drives)]
        # Archives that were unpacked one by one leave a day's calibration away from its drives.
        days = {f.path.name: f.path for f in folders if CALIBRATION in f.files}
        copies = [_drive(folder.path, days) for folder in folders if _is_drive(folder)]
    fullest = {drive.path.name: drive for drive in sorted(copies, key=lambda d: len(d.key_frames))}
    if not fullest:
        raise UserError(
            f"{root} holds no drive. KITTI raw is read unpacked, under its own names, such as "
            f"2011_09_26/2011_09_26_drive_0001_sync/{LIDAR} with {OXTS}."
        )
    barred, files = set[str](), set[Path]()
    for folder in {root, *(drive.path.parent.parent for drive in copies)}:
        names, lists = held_out_drives(folder)
        barred.update(names)
        files.update(lists)
    held_out = sorted(fullest.keys() & barred)
    drives = [fullest[name] for name in sorted(fullest.keys() - barred)]
    if not drives:
        raise UserError(
            f"every drive in {root}, such as {held_out[0]}, holds held-out frames of KITTI's "
            "object set, so none may be used for pre-training. Add others."
        )
    for drive in drives:
        if not drive.key_frames:
            raise UserError(
                f"{drive.path / LIDAR} has no key frame, such as {0:010}.bin. "
                "Fetch the drive again or remove it."
            )
        files.update([drive.calibration], *map(drive.files, drive.key_frames))
    require_files(sorted(files, key=str))
    return drives, held_out, files


def _may_hold_drives(folder: Folder) -> bool:
    """Pictures and a drive's own folders hold thousands of files, and never a drive."""
    return not folder.path.name.startswith("image_") and not _is_drive(Folder(folder.path.parent))


def _is_drive(folder: Folder) -> bool:
    """Only its own name tells whether a drive is held out, so a renamed one is not read."""
    return bool(_DRIVE.fullmatch(folder.path.name)) and (folder.path / LIDAR).is_dir()


def _drive(path: Path, days: dict[str, Path]) -> Drive:
    names = Folder(path / LIDAR).matching(r"[0-9]{10}\.bin")
    numbers = [number for name in names if (number := int(name[:10])) % KEY_FRAME_STEP == 0]
    return Drive(path, days.get(path.name[:10], path.parent) / CALIBRATION, numbers)
