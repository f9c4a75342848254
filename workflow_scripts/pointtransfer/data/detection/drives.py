"""Prepared drives on disk: each key frame's points and its pose, and manifest.json."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pointtransfer.data.manifests import map_array, reading_manifest

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Drives:
    """The key frames of every drive, in order: one example each. The arrays are read-only maps."""

    _points: np.ndarray  # (total, 4) float32, each in its own lidar's axes
    _edges: np.ndarray  # (frames + 1,), where each one's points start
    _poses: np.ndarray  # (frames, 4, 4) float64, from the lidar to its drive's world
    _windows: np.ndarray  # (frames, 2) int64, the first possible partner and the one after the last

    def __len__(self) -> int:
        return len(self._poses)

    def window(self, index: int) -> range:
        """The possible partners, itself included."""
        return range(*self._windows[index])

    def points(self, index: int, frame_of: int) -> np.ndarray:
        """(n, 4) float32: a frame's points, moved into the axes of another of the same drive."""
        points = self._points[self._edges[index] : self._edges[index + 1]]
        if index == frame_of:
            return np.array(points)
        motion = np.linalg.solve(self._poses[frame_of], self._poses[index]).astype(np.float32)
        turn = np.eye(4, dtype=np.float32)  # reflectance passes through
        turn[:3, :3] = motion[:3, :3].T
        moved = np.asarray(points) @ turn
        for axis in range(3):  # quicker than broadcasting over 3
            moved[:, axis] += motion[axis, 3]
        return moved

    @classmethod
    def open(cls, folder: str | Path) -> "Drives":
        folder = Path(folder)
        with reading_manifest(folder, FORMAT) as manifest:
            edges = np.cumsum([0, *manifest["counts"]], dtype=np.int64)
        return cls(
            map_array(folder / "points.npy", np.float32, (int(edges[-1]), 4)),
            edges,
            map_array(folder / "poses.npy", np.float64, (len(edges) - 1, 4, 4)),
            map_array(folder / "windows.npy", np.int64, (len(edges) - 1, 2)),
        )
