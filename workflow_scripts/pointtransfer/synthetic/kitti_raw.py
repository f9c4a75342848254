"""A generated stand-in for KITTI's raw drives, in their native formats, for demos and tests."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from pointtransfer.core.errors import UserError
from pointtransfer.data.detection import held_out, kitti_raw
from pointtransfer.synthetic import streets
from pointtransfer.synthetic.kitti import matrix_lines
from pointtransfer.synthetic.stand_ins import stand_in, write_file

DAY = "2000_01_01"  # none of KITTI's, so that no drive is taken for a real one
KEY_FRAMES = 6
FREE_METRES = 1.5  # on either side of the car's path
USERS_A_METRE = 0.4
IMU_TO_LIDAR = np.array([[1, 0, 0, -0.81], [0, 1, 0, 0.32], [0, 0, 1, -0.8], [0, 0, 0, 1]])
LATITUDE, LONGITUDE, ALTITUDE = 49.0, 8.4, 115.0


def generate_kitti_raw(folder: Path, *, train: int, test: int) -> None:
    """Writes `train` drives, and `test` that its mapping holds out. `folder` is absent or empty."""
    if train < 1 or test < 0:
        raise UserError(f"cannot generate {train} + {test} drives: at least one is to train on.")
    names = [f"{DAY}_drive_{number:04}_sync" for number in range(train + test)]
    with stand_in(kitti_raw.LAYOUT, folder) as draft:
        calibration = draft / DAY / kitti_raw.CALIBRATION
        write_file(calibration, matrix_lines(R=IMU_TO_LIDAR[:3, :3], T=IMU_TO_LIDAR[:3, 3]))
        # As if each drive had given the object set one frame.
        write_file(draft / held_out.MAPPING, "".join(f"{DAY} {name} {0:010}\n" for name in names))
        write_file(draft / held_out.ORDER, ",".join(map(str, range(1, len(names) + 1))))
        write_file(
            draft / held_out.OWN_LIST, "".join(f"{n:06}\n" for n in range(train, len(names)))
        )
        numbers = range(0, KEY_FRAMES * kitti_raw.KEY_FRAME_STEP, kitti_raw.KEY_FRAME_STEP)
        for name in names:
            _write_drive(kitti_raw.Drive(draft / DAY / name, calibration, numbers))


def _write_drive(drive: kitti_raw.Drive) -> None:
    """Only the key frames, as nothing reads the rest. All but the car stands still."""
    rng = np.random.default_rng([*drive.path.name.encode()])
    poses = _path(rng)
    span = poses[0, 0, 3] - 10, poses[-1, 0, 3] + 25
    things = streets.street(rng, span, int(USERS_A_METRE * (span[1] - span[0])), _off_the_path)
    shades, rays = streets.shade(things, rng), streets.beams(360)
    compass = np.eye(4)  # the street may run in any direction
    compass[:3, :3] = Rotation.from_euler("z", rng.uniform(-np.pi, np.pi)).as_matrix()
    (drive.path / kitti_raw.LIDAR).mkdir(parents=True)
    for number, pose in zip(drive.key_frames, poses, strict=True):
        lidar_file, oxts_file = drive.files(number)
        lidar_file.write_bytes(streets.scan(things, shades, pose, rays, rng)[0].tobytes())
        write_file(oxts_file, _oxts(compass @ pose @ IMU_TO_LIDAR))


def _path(rng: np.random.Generator) -> np.ndarray:
    """The lidar's pose at each second, as the car weaves and sways a little."""
    along = rng.uniform(3, 8) * np.arange(KEY_FRAMES)
    phase = along / 6 + rng.uniform(0, 2 * np.pi)
    angles = np.column_stack([rng.normal(0, 0.005, (KEY_FRAMES, 2)), np.cos(phase) / 12])
    poses = np.tile(np.eye(4), (KEY_FRAMES, 1, 1))
    poses[:, :3, :3] = Rotation.from_euler("xyz", angles).as_matrix()
    poses[:, 0, 3], poses[:, 1, 3] = along, np.sin(phase) / 2
    return poses


def _off_the_path(box: np.ndarray) -> bool:
    reach = (abs(np.sin(box[6])) * box[3] + abs(np.cos(box[6])) * box[4]) / 2
    return bool(abs(box[1]) - reach > FREE_METRES)


def _oxts(pose: np.ndarray) -> str:
    """Position and attitude. The speeds, accelerations and states after them are left at 0."""
    east, north, up = pose[:3, 3]
    latitude = LATITUDE + np.degrees(north / kitti_raw.EARTH_METRES)
    longitude = LONGITUDE + np.degrees(east / kitti_raw.EARTH_METRES / np.cos(np.radians(LATITUDE)))
    row = np.zeros(kitti_raw.OXTS_VALUES)
    row[:6] = (
        latitude,
        longitude,
        ALTITUDE + up,
        *Rotation.from_matrix(pose[:3, :3]).as_euler("xyz"),
    )
    return " ".join(f"{value:.14g}" for value in row) + "\n"
