"""KITTI's object set: training/{velodyne,calib,label_2}/<id>.*, and the two lists of frames."""

import logging
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from pointtransfer.core.errors import UserError, unknown
from pointtransfer.data.checksums import Planned
from pointtransfer.data.detection.camera import Camera
from pointtransfer.data.detection.held_out import is_usual
from pointtransfer.data.detection.lists import (
    check_rotation,
    join_splits,
    numbers,
    read_ids,
    require_files,
)
from pointtransfer.data.detection.prepare import write_frames
from pointtransfer.data.detection.prepared import Frame
from pointtransfer.data.detection.velodyne import read_lidar, read_matrices
from pointtransfer.data.engine import Draft, Inventory, blaming, find_folder
from pointtransfer.io.text import read_rows
from pointtransfer.registry.catalogue import NOTICE_FILE

LAYOUT = "kitti"
CLASSES = ("Car", "Pedestrian", "Cyclist", "Van", "Person_sitting", "Truck", "Tram", "Misc")
SCORED = CLASSES[:3]
LIDAR, CALIBRATIONS, LABELS, IMAGES = "velodyne", "calib", "label_2", "image_2"
LISTS_FOLDER, LISTS = "ImageSets", ("train.txt", "val.txt")
# The cameras were calibrated on each of the five days, so the focal length gives the image's size.
IMAGE_SIZES = {
    721.5377: (1242, 375),
    707.0493: (1224, 370),
    718.3351: (1238, 374),
    707.0912: (1226, 370),
    718.856: (1241, 376),
}
_LABEL_OF = {name.lower(): label for label, name in enumerate(CLASSES)}  # as the evaluator reads

logger = logging.getLogger(__name__)


class Difficulty(NamedTuple):
    pixels: int
    occlusion: int
    truncation: float

    def admits(self, visibility: np.ndarray) -> np.ndarray:
        """Which rows of a frame's (boxes, 3) `visibility` are scored at this level."""
        # These stay in float32, in which the limits are then compared: 0.3 is not above 0.3.
        truncation, occlusion, pixels = visibility.T
        is_clear = (occlusion <= self.occlusion) & (truncation <= self.truncation)
        return is_clear & (pixels > self.pixels)


MODERATE = Difficulty(25, 1, 0.3)
DIFFICULTIES = {
    "easy": Difficulty(40, 0, 0.15),
    "moderate": MODERATE,
    "hard": Difficulty(25, 2, 0.5),
}


def survey(root: Path) -> Inventory:
    """What `root` holds, without opening any frame."""
    return _inventory(*_list_frames(root))


def prepare_kitti(
    root: Path, out: Path, *, workers: int = 1, planned: Planned | None = None
) -> None:
    training, lists, splits = _list_frames(root)
    if not is_usual(read_ids(lists[1])) and not (training.parent / NOTICE_FILE).exists():
        logger.warning("%s is not the usual list, so scores differ from published ones.", lists[1])
    read = partial(read_frame, training)
    if not any(_may_be_scored(training, name) for name in splits if splits[name] == "test"):
        raise UserError(
            f"{lists[1]} lists no frame with an object that KITTI scores: a car, pedestrian or "
            f"cyclist over {MODERATE.pixels} pixels high in the image, and at most partly hidden."
        )
    with Draft(out, planned, _inventory(training, lists, splits).files) as draft:
        write_frames(draft, read, splits, workers, layout=LAYOUT, classes=CLASSES)


def _may_be_scored(training: Path, name: str) -> bool:
    try:
        frame = read_frame(training, name)
    except UserError:
        return True  # the damaged files are listed together, later
    assert frame.visibility is not None
    return bool((MODERATE.admits(frame.visibility) & (frame.labels < len(SCORED))).any())


def frame_files(training: Path, name: str) -> tuple[Path, Path, Path]:
    return (
        training / f"{LIDAR}/{name}.bin",
        training / f"{CALIBRATIONS}/{name}.txt",
        training / f"{LABELS}/{name}.txt",
    )


def read_frame(training: Path, name: str) -> Frame:
    """Only what the camera sees is labelled, so the other points are dropped."""
    lidar_file, calibration_file, label_file = frame_files(training, name)
    camera = _read_camera(calibration_file, _image(training, name))
    labels, fields = _read_labels(label_file)
    points = read_lidar(lidar_file)
    boxes = camera.lidar_boxes(fields[:, 7:]).astype(np.float32)
    # Tools that label in 3D alone fill the 2D box with zeros. The 3D box's outline stands in.
    has_outline = (fields[:, 3:5] != fields[:, 5:7]).any(axis=1)
    heights = np.where(has_outline, fields[:, 6] - fields[:, 4], camera.heights(boxes))
    visibility = np.column_stack([fields[:, :2], heights]).astype(np.float32)
    return Frame(name, points[camera.sees(points)], boxes, labels, visibility, camera)


def _image(training: Path, name: str) -> Path:
    return training / f"{IMAGES}/{name}.png"


def _inventory(training: Path, lists: list[Path], splits: dict[str, str]) -> Inventory:
    files = [*lists, *(file for name in splits for file in frame_files(training, name))]
    files += filter(Path.exists, (_image(training, name) for name in splits))
    return Inventory(SCORED, tuple(sorted(files, key=str)))


def _list_frames(root: Path) -> tuple[Path, list[Path], dict[str, str]]:
    missing = (
        f"has no {LABELS} folder. KITTI's object set is read unpacked, as "
        f"training/{LIDAR}, training/{CALIBRATIONS} and training/{LABELS}."
    )
    training = find_folder(root, lambda folder: LABELS in folder.folders, missing).path
    lists = _find_lists(root, training)
    splits = join_splits(read_ids(lists[0]), read_ids(lists[1]), lists[0].parent)
    require_files(file for name in splits for file in frame_files(training, name))
    return training, lists, splits


def _find_lists(root: Path, training: Path) -> list[Path]:
    beside = training.absolute().parent
    for folder in (beside, training, root):
        for place in (folder / LISTS_FOLDER, folder):
            lists = [place / name for name in LISTS]
            if all(file.is_file() for file in lists):
                return lists
    raise UserError(
        f"{beside / LISTS_FOLDER} needs {' and '.join(LISTS)}, the lists of training and held-out "
        "frames, which KITTI's archives lack. Copy the usual ones (3,712 and 3,769 frames) from "
        "second/data/ImageSets in https://github.com/traveller59/second.pytorch."
    )


def _read_camera(path: Path, image: Path) -> Camera:
    with blaming(path):
        projection, rectifying, from_lidar = read_matrices(path, P2=4, R0_rect=3, Tr_velo_to_cam=4)
        check_rotation(rectifying, "R0_rect")
        check_rotation(from_lidar[:, :3], "Tr_velo_to_cam")
        if projection.diagonal().min() <= 0:
            raise ValueError("P2 is not a camera's projection")
        size = IMAGE_SIZES.get(round(projection[0, 0], 4))
        if not size and not image.exists():
            raise ValueError(
                f"P2's focal length, {projection[0, 0]:g}, is none of KITTI's, so the image's size "
                f"has to come from {image}, which is missing"
            )
    if not size or image.exists():
        with blaming(image), Image.open(image) as opened:
            size = opened.size
    return Camera(projection, rectifying @ from_lidar, size)


def _read_labels(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Each object's class, and the 14 numbers that follow it."""
    labels, rows = [], []
    with blaming(path):
        for number, (kind, *words) in read_rows(path).items():
            # A detector's output has a score after them.
            row = numbers(words[:14] if len(words) == 15 else words, 14, f"line {number}")
            if kind.lower() == "dontcare":
                continue
            if kind.lower() not in _LABEL_OF:
                raise ValueError(f"line {number} has an {unknown('type', kind, CLASSES)[:-1]}")
            if row[7:10].min() <= 0:
                raise ValueError(f"line {number} has a size that is not positive")
            labels.append(_LABEL_OF[kind.lower()])
            rows.append(row)
    return np.array(labels, np.int64), np.reshape(rows, (-1, 14))
