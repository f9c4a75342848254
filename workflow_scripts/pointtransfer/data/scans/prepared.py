"""Prepared scans on disk: a pool of points for each key frame, and manifest.json."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pointtransfer.data.manifests import map_array, reading_manifest
from pointtransfer.data.scans.frames import MILLIMETRES

FORMAT = 1
POOLS_FILE, CAMERAS_FILE, WINDOWS_FILE = "pools.npy", "cameras.npy", "windows.npy"


@dataclass(frozen=True, eq=False)
class Scans:
    """The key frames of every scan, in order: one example each. The arrays are read-only maps."""

    pools: np.ndarray  # (frames, pool, 3) int16, shuffled; mm from the camera, on the world's axes
    cameras: np.ndarray  # (frames, 3) float32, metres
    windows: np.ndarray  # (frames, 2) int64, the first possible partner and the one after the last
    points_each: int
    dropped_frames: int  # key frames with lost tracking or no depth

    def __len__(self) -> int:
        return len(self.pools)

    def clouds(self, frames: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """(frames, points_each, 3) float32, in the world: each pool from its start, wrapping round.

        As a pool is shuffled, a run of it is a random sample, and is read from disk in one piece.
        """
        clouds = np.empty((len(frames), self.points_each, 3), np.float32)
        for cloud, frame, start in zip(clouds, frames, starts, strict=True):
            run = self.pools[frame, start : start + self.points_each]
            cloud[: len(run)] = run
            cloud[len(run) :] = self.pools[frame, : self.points_each - len(run)]
        clouds /= MILLIMETRES
        for axis, offsets in enumerate(self.cameras[frames].T):  # quicker than broadcasting over 3
            clouds[:, :, axis] += offsets[:, None]
        return clouds

    @classmethod
    def open(cls, folder: str | Path) -> "Scans":
        folder = Path(folder)
        frames, pool, points, dropped = _read_fields(folder)
        return cls(
            map_array(folder / POOLS_FILE, np.int16, (frames, pool, 3)),
            map_array(folder / CAMERAS_FILE, np.float32, (frames, 3)),
            map_array(folder / WINDOWS_FILE, np.int64, (frames, 2)),
            points,
            dropped,
        )


def _read_fields(folder: Path) -> tuple[int, int, int, int]:
    with reading_manifest(folder, FORMAT) as manifest:
        pool, points = int(manifest["pool"]), int(manifest["points"])
        if not 0 < points <= pool:
            raise ValueError(f"{points} points cannot come from a pool of {pool}")
        dropped = sum(len(scan["lost"]) + len(scan["empty"]) for scan in manifest["scans"])
        return len(manifest["splits"]), pool, points, dropped
