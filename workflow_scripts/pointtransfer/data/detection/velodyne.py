"""The files that KITTI's object set and its raw drives share: lidar frames and calibrations."""

from pathlib import Path

import numpy as np

from pointtransfer.data.detection.lists import numbers
from pointtransfer.data.engine import blaming
from pointtransfer.io.text import read_rows

POINT_BYTES = 16
FARTHEST_METRES = 1000  # the sensor reaches 120


def read_lidar(path: Path) -> np.ndarray:
    """(n, 4) float32: forward, left and up in metres, then reflectance."""
    with blaming(path):
        size = path.stat().st_size
        if not size:
            raise ValueError("it is empty")
        if size % POINT_BYTES:
            raise ValueError(f"it is cut off: {size:,} bytes are not whole points of {POINT_BYTES}")
        points = np.fromfile(path, "<f4").reshape(-1, 4)
        if not -FARTHEST_METRES < points.min() <= points.max() < FARTHEST_METRES:
            raise ValueError(f"it has values that are not finite, or beyond {FARTHEST_METRES} m")
        if points[:, 3].min() < 0 or points[:, 3].max() > 1:
            raise ValueError("it is not rows of x, y, z and a reflectance from 0 to 1, as float32")
    return points


def read_matrices(path: Path, **columns: int) -> list[np.ndarray]:
    """From lines of `name: numbers`, the named matrices, which all have three rows."""
    rows = {words[0].removesuffix(":"): words[1:] for words in read_rows(path).values()}
    for name in columns:
        if name not in rows:
            raise ValueError(f"it has no line for {name}")
    return [numbers(rows[name], 3 * count, name).reshape(3, -1) for name, count in columns.items()]
