"""A generated stand-in for KITTI's object set, in its native formats, for demos and tests."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from pointtransfer.core.errors import UserError
from pointtransfer.data.detection import kitti
from pointtransfer.data.detection.camera import Camera
from pointtransfer.ops.boxes import corners
from pointtransfer.synthetic import streets
from pointtransfer.synthetic.ray_casting import Thing
from pointtransfer.synthetic.stand_ins import stand_in, write_file

FEWEST, MOST = 4, 12
AHEAD = (3.0, 25.0)
SWEPT_DEGREES = 90  # the reader drops what the camera does not see
FEWEST_POINTS = 5  # of an object that is labelled
HIDDEN_SHARES = (0.1, 0.5, 0.85)  # from which the occlusion is 1, 2 and 3

_FOCAL, _SIZE = next(iter(kitti.IMAGE_SIZES.items()))
_AXES = np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]])
_TILT = Rotation.from_euler("xz", [-0.5, 0.4], degrees=True).as_matrix()
CAMERA = Camera(
    np.array([[_FOCAL, 0, 610, 45], [0, _FOCAL, 173, 0], [0, 0, 1, 0]]),
    np.column_stack([_TILT @ _AXES, [0, -0.08, -0.27]]),
    _SIZE,
)


def generate_kitti(folder: Path, *, train: int, test: int) -> None:
    """Writes `train` and `test` frames, and their lists. `folder` is absent or empty."""
    if min(train, test) < 1:
        raise UserError(
            f"cannot generate {train} + {test} frames: {kitti.LAYOUT} needs one of each."
        )
    rays = streets.beams(SWEPT_DEGREES)
    calibration = matrix_lines(
        **{f"P{index}": CAMERA.projection for index in range(4)},
        R0_rect=_TILT,
        Tr_velo_to_cam=_TILT.T @ CAMERA.from_lidar,
        Tr_imu_to_velo=np.eye(3, 4),
    )
    with stand_in(kitti.LAYOUT, folder) as draft:
        (draft / "training" / kitti.LIDAR).mkdir(parents=True)
        for listing, numbers in zip(
            kitti.LISTS, (range(train), range(train, train + test)), strict=True
        ):
            names = [f"{number:06}" for number in numbers]
            write_file(draft / kitti.LISTS_FOLDER / listing, "\n".join(names))
            for index, name in enumerate(names):
                points, labels = _scene(rays, np.random.default_rng([*listing.encode(), index]))
                lidar_file, calibration_file, label_file = kitti.frame_files(
                    draft / "training", name
                )
                lidar_file.write_bytes(points.tobytes())
                write_file(calibration_file, calibration)
                write_file(label_file, labels)


def matrix_lines(**matrices: np.ndarray) -> str:
    return "".join(
        f"{name}: {' '.join(f'{value:.12e}' for value in matrix.flat)}\n"
        for name, matrix in matrices.items()
    )


def _scene(rays: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, str]:
    things = streets.street(rng, AHEAD, int(rng.integers(FEWEST, MOST + 1)), _in_view)
    points, hits = streets.scan(things, streets.shade(things, rng), np.eye(4), rays, rng)
    counts = zip(things, hits.seen, hits.aimed, strict=True)
    return points, "".join(
        _label(thing, 1 - seen / aimed)
        for thing, seen, aimed in counts
        if thing.name and seen >= FEWEST_POINTS
    )


def _in_view(box: np.ndarray) -> bool:
    """The camera sees its centre, and all of it is in the stretch that is labelled."""
    if not CAMERA.sees(box[None])[0]:
        return False
    x, y, _ = corners(box[None])[0].T
    return bool(
        AHEAD[0] <= x.min() and x.max() <= AHEAD[1] and np.abs(y).max() <= streets.HALF_WIDTH
    )


def _label(thing: Thing, hidden: float) -> str:
    (whole,), (placed,) = CAMERA.outlines(thing.box[None]), CAMERA.labels(thing.box[None])
    shown = CAMERA.clipped(whole)
    truncation = 1 - np.prod(shown[2:] - shown[:2]) / np.prod(whole[2:] - whole[:2])
    alpha = (placed[6] - np.arctan2(placed[3], placed[5]) + np.pi) % (2 * np.pi) - np.pi
    rest = " ".join(f"{value:.2f}" for value in (alpha, *shown, *placed))
    return f"{thing.name} {truncation:.2f} {np.searchsorted(HIDDEN_SHARES, hidden)} {rest}\n"
