"""Surface normals by PCA over each point's nearest neighbours."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from pointtransfer import engines
from pointtransfer.data.prepared import Prepared
from pointtransfer.data.progress import with_progress
from pointtransfer.errors import UserError

# Bounds the memory that the neighbourhoods of a large cloud take.
POINTS_AT_ONCE = 16384


def estimate_normals(xyz: ArrayLike, k: int = 30) -> np.ndarray:
    """Unit normals (n, 3) of the points (n, 3), with arbitrary signs.

    A normal is the direction in which the k nearest points, the point itself among them, vary
    least. Repeated points count once.
    """
    points = _checked(xyz, k)
    distinct, original = np.unique(points, axis=0, return_inverse=True)
    if adapter := engines.alternative("normals"):
        return adapter.normals(distinct, k)[original.ravel()]
    tree = KDTree(distinct, leafsize=32)
    normals = np.empty_like(distinct)
    for start in range(0, len(distinct), POINTS_AT_ONCE):
        rows = slice(start, start + POINTS_AT_ONCE)
        _, nearest = tree.query(distinct[rows], min(k, len(distinct)))
        around = distinct.take(nearest.reshape(len(nearest), -1), axis=0)
        around -= np.einsum("nkc->nc", around)[:, None] / around.shape[1]  # quicker than mean
        normals[rows] = np.linalg.eigh(around.transpose(0, 2, 1) @ around).eigenvectors[:, :, 0]
    return normals[original.ravel()]


def write_normals(prepared: Path, out: Path, *, k: int, workers: int = 1) -> None:
    """Writes the normals of a prepared dataset's points as one (N, P, 3) float32 .npy file."""
    clouds = Prepared.open(prepared).points
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as scratch:
        draft = Path(scratch) / out.name
        stored = np.lib.format.open_memmap(draft, "w+", np.float32, clouds.shape)

        def write_row(row: int) -> None:
            stored[row] = estimate_normals(clouds[row], k)

        with ThreadPoolExecutor(workers) as pool:
            list(with_progress(pool.map(write_row, range(len(clouds))), len(clouds), "Normals"))
        stored.flush()
        draft.replace(out)


def _checked(xyz: ArrayLike, k: int) -> np.ndarray:
    points = np.asarray(xyz, dtype=np.float64)
    if points.ndim != 2 or points.shape[1] != 3 or not len(points):
        raise UserError(f"normals need points of shape (n, 3) with n > 0, not {points.shape}.")
    if not np.isfinite(points).all():
        raise UserError("normals need finite points, but some are NaN or infinite.")
    if k < 3:
        raise UserError(f"k is {k}, but a plane needs at least 3 points.")
    return points
