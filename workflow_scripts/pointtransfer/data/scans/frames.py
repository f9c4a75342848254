"""One depth frame, whichever file it came from, and the points that it shows."""

from dataclasses import dataclass

import numpy as np

KEY_FRAME_STEP = 10
MILLIMETRES = 1000  # in a metre


@dataclass(frozen=True, eq=False)
class Frame:
    """The camera has x right, y down and z forward. The world has z up."""

    number: int  # its place in the video
    depth: np.ndarray  # (height, width) float32, metres along z; zero where nothing was measured
    intrinsics: np.ndarray  # (4, 4), of the depth camera
    pose: np.ndarray  # (4, 4), camera to world

    @property
    def tracked(self) -> bool:
        """ScanNet marks lost tracking with -inf. A pose that is not rigid is no more use."""
        if not np.isfinite(self.pose).all():
            return False
        rotation = self.pose[:3, :3].astype(float)
        return np.allclose(rotation @ rotation.T, np.eye(3), atol=0.05)

    @property
    def camera(self) -> np.ndarray:
        return self.pose[:3, 3]

    def measured(self) -> np.ndarray:
        """The pixels that have a depth, numbered row by row."""
        return np.flatnonzero(self.depth > 0)

    def back_project(self, pixels: np.ndarray) -> np.ndarray:
        """(pixels, 3), in the world, in metres."""
        rows, columns = np.divmod(pixels, self.depth.shape[1])
        seen = rays(self.intrinsics, rows, columns) * self.depth[rows, columns, None]
        return seen @ self.pose[:3, :3].T + self.camera


def rays(intrinsics: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(pixels, 3): what each pixel would see at a depth of 1, in the camera's axes."""
    x = (columns - intrinsics[0, 2]) / intrinsics[0, 0]
    y = (rows - intrinsics[1, 2]) / intrinsics[1, 1]
    return np.stack([x, y, np.ones_like(x)], 1)


def check_intrinsics(intrinsics: np.ndarray) -> None:
    if not np.isfinite(intrinsics).all() or not intrinsics.diagonal()[:2].all():
        raise ValueError("the depth intrinsics are not finite, or a focal length is zero")
