"""Prepared frames on disk: an .npy file for each array, frame after frame, and manifest.json."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pointtransfer.cells.split_record import SPLITS
from pointtransfer.core.errors import unknown
from pointtransfer.data.detection.camera import ROW_LENGTH, Camera
from pointtransfer.data.manifests import map_array, reading_manifest

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Frame:
    """One view of a scene and its objects. It may have no points, or no objects."""

    id: str
    points: np.ndarray  # (n, 3) float32; from a lidar (n, 4), with reflectance
    boxes: np.ndarray  # (m, 7) float32
    labels: np.ndarray  # (m,) int64, indices into the dataset's classes
    # KITTI's alone:
    visibility: np.ndarray | None = None  # (m, 3) float32: truncation, occlusion, pixel height
    camera: Camera | None = None


@dataclass(frozen=True, eq=False)
class Frames:
    """The frames of some splits. Each comes as a copy, which the caller may change."""

    classes: tuple[str, ...]
    ids: tuple[str, ...]
    _rows: np.ndarray  # each frame's place among those of all splits
    _edges: np.ndarray  # (all frames + 1, 2), where each one's points and boxes start
    _arrays: dict[str, np.ndarray]  # read-only maps

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[Frame]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> Frame:
        row, arrays = self._rows[index], self._arrays
        points, objects = map(slice, self._edges[row], self._edges[row + 1])
        has_camera = "cameras" in arrays
        return Frame(
            self.ids[index],
            np.array(arrays["points"][points]),
            np.array(arrays["boxes"][objects]),
            np.array(arrays["labels"][objects]),
            np.array(arrays["visibility"][objects]) if has_camera else None,
            Camera.from_row(arrays["cameras"][row]) if has_camera else None,
        )

    @classmethod
    def open(cls, folder: str | Path, splits: Sequence[str]) -> "Frames":
        for split in splits:
            if split not in SPLITS:
                raise ValueError(unknown("split", split, SPLITS))
        folder = Path(folder)
        with reading_manifest(folder, FORMAT) as manifest:
            ids, counts = manifest["ids"], manifest["counts"]
            if not len(ids) == len(counts) == len(manifest["splits"]):
                raise ValueError("its lists differ in length")
            rows = np.flatnonzero(np.isin(manifest["splits"], splits))
            edges = np.cumsum([(0, 0), *counts], 0, np.int64)
            classes, channels = tuple(manifest["classes"]), int(manifest["channels"])
            has_cameras = manifest["cameras"]
        points, objects = edges[-1].tolist()
        forms: dict[str, tuple[type, tuple[int, ...]]] = {
            "points": (np.float32, (points, channels)),
            "boxes": (np.float32, (objects, 7)),
            "labels": (np.int64, (objects,)),
        }
        if has_cameras:
            forms["visibility"] = np.float32, (objects, 3)
            forms["cameras"] = np.float64, (len(ids), ROW_LENGTH)
        arrays = {name: map_array(folder / f"{name}.npy", *forms[name]) for name in forms}
        return cls(classes, tuple(ids[row] for row in rows), rows, edges, arrays)
