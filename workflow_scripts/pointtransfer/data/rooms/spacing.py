"""How densely a scene was scanned, and the sizes of block and voxel that suit it."""

from collections.abc import Iterable

import numpy as np
from scipy.spatial import KDTree

BLOCK_POINTS = 2048  # that a typical block should hold, at the least
FINEST_VOXEL, COARSEST_VOXEL = 1 / 64, 1 / 8  # in blocks
_VOXEL_NEIGHBOURS = 10  # that lie within a voxel's side of a typical point
_PROBES = 200
_ROUND = np.array([1, 1.5, 2, 3, 5, 7, 10])


def block_for(scenes: Iterable[np.ndarray]) -> float:
    """A round side for upright (n, 3) scenes, in their unit.

    However dense the scan, a block is not much narrower than it is tall, so it shows whole objects.
    """
    sides = []
    for xyz in scenes:
        reach, near = _nearest(xyz[:, :2], BLOCK_POINTS)
        height = np.median(np.ptp(np.quantile(xyz[near, 2], [0.002, 0.998], axis=1), axis=0))
        sides.append(max(np.sqrt(np.pi) * reach, 0.7 * height))
    side = np.median(sides) or 1.0
    steps = _ROUND * 10 ** np.floor(np.log10(side))
    return float(f"{steps[np.abs(np.log(steps / side)).argmin()]:.2g}")


def voxel_for(scenes: Iterable[np.ndarray]) -> float:
    """In blocks, as the (n, 3) scenes are. A voxel on a surface then holds about three points."""
    side = np.median([_nearest(xyz, _VOXEL_NEIGHBOURS)[0] for xyz in scenes])
    return float(f"{np.clip(side, FINEST_VOXEL, COARSEST_VOXEL):.2g}")


def _nearest(points: np.ndarray, count: int) -> tuple[float, np.ndarray]:
    """The distance from a typical point to its `count`-th nearest, and some points' nearest."""
    probes = points[:: max(1, len(points) // _PROBES)]
    ranks = range(1, min(count + 1, len(points)) + 1)
    distances, near = KDTree(points, balanced_tree=False).query(probes, ranks)
    return float(np.median(distances[:, -1])), near
