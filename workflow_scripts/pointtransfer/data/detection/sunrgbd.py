"""SUN RGB-D, from its official files or from the sunrgbd_trainval folder that VoteNet extracts."""

import logging
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from pointtransfer.data.checksums import Planned
from pointtransfer.data.depth_images import read_depth_image
from pointtransfer.data.detection.lists import join_splits, numbers, read_ids, require_files
from pointtransfer.data.detection.prepare import write_frames
from pointtransfer.data.detection.prepared import Frame
from pointtransfer.data.engine import Draft, Inventory, blaming, find_folder
from pointtransfer.data.layouts._folder import Folder
from pointtransfer.io.text import read_rows
from pointtransfer.registry.catalogue import CATALOGUE

LAYOUT = "sunrgbd"
CLASSES = CATALOGUE[LAYOUT].classes
MOST_POINTS = 50_000
FARTHEST_METRES = 8
SCENES, TOOLBOX = "SUNRGBD", "SUNRGBDtoolbox"
METADATA, SPLIT = f"{TOOLBOX}/Metadata/SUNRGBDMeta.mat", f"{TOOLBOX}/traintestSUNRGBD/allsplit.mat"
LISTS = ("train_data_idx.txt", "val_data_idx.txt")

logger = logging.getLogger(__name__)


def survey(root: Path) -> Inventory:
    """What `root` holds, without opening any frame."""
    return Inventory(CLASSES, tuple(sorted(_find(root).files(), key=str)))


def prepare_sunrgbd(
    root: Path, out: Path, *, points: int = 0, workers: int = 1, planned: Planned | None = None
) -> None:
    """Keeps at most `points` of each frame, or 50,000 if that is 0."""
    dataset = _find(root)
    files = dataset.files()  # a missing one is refused before any is read
    if dataset.boxes_version != 1:
        logger.warning("%s has no label_v1, so its boxes are taken to be version 2", dataset.folder)
    read = partial(dataset.frame, most=points or MOST_POINTS)
    about = {"layout": LAYOUT, "classes": CLASSES, "boxes_version": dataset.boxes_version}
    with Draft(out, planned, files) as draft:
        write_frames(draft, read, dataset.splits(), workers, **about)


@dataclass(frozen=True)
class Official:
    """SUNRGBD/ beside SUNRGBDtoolbox/. A frame's id is its place in the metadata, from 1."""

    folder: Path
    boxes_version = 1

    def files(self) -> list[Path]:
        files = [self.folder / METADATA, self.folder / SPLIT]
        require_files(files)
        for scene in self._scenes:  # listing these is quicker than loading the metadata
            depth = Folder(self.folder / scene / "depth")
            with blaming(depth.path):
                files += depth.paths(r".*\.png")
        return files

    def splits(self) -> dict[str, str]:
        with blaming(self.folder / METADATA, AttributeError):
            scenes = {
                name: _relative(r.depthpath).parent.parent for name, r in self._records.items()
            }
            if absent := self._scenes.keys() - {*map(str, scenes.values())}:
                raise ValueError(f"it has no record of {min(absent)}, which the split lists")
        listed = {name: self._scenes.get(str(scene)) for name, scene in scenes.items()}
        return {name: split for name, split in listed.items() if split}

    def frame(self, name: str, most: int = MOST_POINTS) -> Frame:
        record = self._records[name]
        with blaming(self.folder / METADATA, AttributeError, IndexError):
            if not (np.isfinite([record.K, record.Rtilt]).all() and record.K.diagonal().min() > 0):
                raise ValueError(f"K and Rtilt of record {int(name)} are not a camera's")
            boxes, labels = _boxes(
                (str(box.classname), np.r_[box.centroid, box.coeffs, box.orientation[:2]])
                for box in np.atleast_1d(record.groundtruth3DBB)
            )
        depth = read_depth(self.folder / _relative(record.depthpath))
        measured = np.flatnonzero(depth.T)  # in MATLAB's order, so that both layouts draw alike
        columns, rows = np.divmod(measured[_drawn(len(measured), most, name)], len(depth))
        points = back_project(depth, rows, columns, record.K, record.Rtilt)
        return Frame(name, points, boxes, labels)

    @cached_property
    def _records(self) -> dict[str, Any]:
        (records,) = _load(self.folder / METADATA, "SUNRGBDMeta")
        return {f"{number:06}": record for number, record in enumerate(np.atleast_1d(records), 1)}

    @cached_property
    def _scenes(self) -> dict[str, str]:
        """Each scene's split, by its folder."""
        path = self.folder / SPLIT
        with blaming(path):
            train, test = (
                [str(_relative(scene)) for scene in np.atleast_1d(scenes)]
                for scenes in _load(path, "alltrain", "alltest")
            )
        return join_splits(train, test, path)


@dataclass(frozen=True)
class Extracted:
    """depth/<id>.mat holds upright points. label_v1/ has version 1 of the boxes, and label/ 2."""

    folder: Path

    @cached_property
    def boxes_version(self) -> int:
        return 1 if (self.folder / "label_v1").is_dir() else 2

    def files(self) -> list[Path]:
        files = [file for name in self.splits() for file in self._files(name)]
        require_files(files)
        return [*files, *(self.folder / name for name in LISTS)]

    def splits(self) -> dict[str, str]:
        train, test = (read_ids(self.folder / name) for name in LISTS)
        return join_splits(train, test, self.folder)

    def frame(self, name: str, most: int = MOST_POINTS) -> Frame:
        depth_file, label_file = self._files(name)
        with blaming(label_file):
            # A name, which may have spaces, then the 2D box and the eight numbers that we need.
            boxes, labels = _boxes(
                (" ".join(words[:-12]), numbers(words[1:][-12:], 12, f"line {number}")[4:])
                for number, words in read_rows(label_file).items()
            )
        (cloud,) = _load(depth_file, "instance", squeeze=False)
        with blaming(depth_file, TypeError):
            if cloud.shape[1] < 3 or not np.isfinite(cloud[:, :3]).all():
                raise ValueError("it is not rows of finite x, y and z")
        points = cloud[_drawn(len(cloud), most, name), :3].astype(np.float32)
        return Frame(name, points, boxes, labels)

    def _files(self, name: str) -> tuple[Path, Path]:
        labels = "label_v1" if self.boxes_version == 1 else "label"
        return self.folder / f"depth/{name}.mat", self.folder / f"{labels}/{name}.txt"


def read_depth(path: Path) -> np.ndarray:
    """Millimetres, or 0 where there is no reading. The file has them rotated left by 3 bits."""
    stored = read_depth_image(path).astype(np.uint16)
    return stored >> 3 | stored << 13


def back_project(
    depth: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    intrinsics: np.ndarray,
    tilt: np.ndarray,
) -> np.ndarray:
    """Those pixels as (n, 3) float32: right, forward and up. The intrinsics count from 1."""
    forward = np.minimum(depth[rows, columns] / 1000, FARTHEST_METRES)
    right = (columns + 1.0 - intrinsics[0, 2]) * forward / intrinsics[0, 0]
    down = (rows + 1.0 - intrinsics[1, 2]) * forward / intrinsics[1, 1]
    return (np.column_stack([right, forward, -down]) @ tilt.T).astype(np.float32)


def _find(root: Path) -> Official | Extracted:
    missing = (
        f"does not hold SUN RGB-D. It is read unpacked, as {SCENES}/ beside {TOOLBOX}/, or "
        f"as VoteNet's sunrgbd_trainval, with depth/, label_v1/ or label/, {' and '.join(LISTS)}."
    )
    top = find_folder(root, lambda f: {SCENES, TOOLBOX} <= {*f.folders} or _extracted(f), missing)
    return Extracted(top.path) if _extracted(top) else Official(top.path)


def _extracted(folder: Folder) -> bool:
    return "depth" in folder.folders and bool({"label_v1", "label"} & folder.folders.keys())


def _load(path: Path, *names: str, squeeze: bool = True) -> list[Any]:
    with blaming(path), path.open("rb") as file:
        try:
            found = loadmat(file, variable_names=names, squeeze_me=squeeze, struct_as_record=False)
        except (
            MatReadError,
            OSError,
            ValueError,
            IndexError,
            TypeError,
            NotImplementedError,
            zlib.error,
        ) as error:
            raise ValueError(f"it is cut off, or not a MATLAB 5 file ({error})") from error
        for name in names:
            if name not in found:
                raise ValueError(f"it has no variable '{name}'")
    return [found[name] for name in names]


def _relative(stored: str) -> PurePosixPath:
    """The files hold paths on their authors' disk, some with doubled or trailing slashes."""
    if not (found := re.search(rf"\b{SCENES}/.+", str(stored))):
        raise ValueError(f"its path '{stored}' is not under {SCENES}/")
    return PurePosixPath(found[0])


def _drawn(count: int, most: int, name: str) -> np.ndarray:
    return np.random.default_rng(int(name)).choice(count, min(count, most), replace=False)


def _boxes(objects: Iterable[tuple[str, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """From names, each with a centre, half the width, length and height, and a 2D heading."""
    kept = [(CLASSES.index(name), row) for name, row in objects if name in CLASSES]
    rows = np.reshape([row for _, row in kept], (len(kept), 8))
    if not np.isfinite(rows).all():
        raise ValueError("a box has a number that is not finite")
    sizes, yaws = 2 * np.abs(rows[:, [4, 3, 5]]), np.arctan2(rows[:, 7], rows[:, 6])
    boxes = np.column_stack([rows[:, :3], sizes, yaws]).astype(np.float32)
    return boxes, np.array([label for label, _ in kept], np.int64)
