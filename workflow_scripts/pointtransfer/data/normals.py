"""Surface normals by PCA over each point's nearest neighbours."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from pointtransfer import engines
from pointtransfer.cells.data import Normals
from pointtransfer.core.errors import UserError
from pointtransfer.core.files import replacing
from pointtransfer.core.loops import compiled
from pointtransfer.core.progress import with_progress
from pointtransfer.core.resources import Resources
from pointtransfer.data.manifests import write_rows
from pointtransfer.data.parallel import map_in_order
from pointtransfer.data.prepared import Prepared
from pointtransfer.ops.kd_tree import build_tree, nearest
from pointtransfer.ops.planes import plane_normals

# The neighbourhoods of this many points stay in cache.
POINTS_AT_ONCE = 2048


def estimate_normals(xyz: ArrayLike, k: int = 30, *, workers: int = 1) -> np.ndarray:
    """Unit normals (n, 3) of the points (n, 3), with arbitrary signs.

    A normal is the direction in which the k nearest points, the point itself among them, vary
    least. Repeated points count once. `workers` threads share a large cloud.
    """
    distinct, original = _distinct(_checked(xyz, k))
    if adapter := engines.alternative("normals"):
        return adapter.normals(distinct, k)[original]
    # Scaling by a power of two is exact, and keeps squares in range whatever the unit.
    tree = build_tree(np.ldexp(distinct, -np.frexp(np.abs(distinct).max())[1]))
    places = range(len(distinct))

    def fit(run: range) -> np.ndarray:
        return plane_normals(tree.axes, nearest(tree, run, min(k, len(places))))

    runs = [places[start : start + POINTS_AT_ONCE] for start in places[::POINTS_AT_ONCE]]
    fitted = np.concatenate(list(map_in_order(fit, runs, workers, ThreadPoolExecutor)))
    place_of = np.empty_like(tree.order)
    place_of[tree.order] = np.arange(len(places))
    return fitted.take(place_of[original], axis=0)


def write_normals(prepared: Path, out: Path, *, k: int, workers: int = 1) -> None:
    """Writes the normals of a prepared dataset's points as one (N, P, 3) float32 .npy file."""
    clouds = Prepared.open(prepared).points
    rows = map_in_order(partial(estimate_normals, k=k), clouds, workers, ThreadPoolExecutor)
    with replacing(out) as draft:
        write_rows(draft, clouds.shape, with_progress(rows, len(clouds), "Normals"))


def run(cell: Normals, resources: Resources) -> None:
    write_normals(cell.prepared.folder, cell.target, k=cell.neighbours, workers=resources.threads)


def _distinct(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct points, and each point's row among them. np.unique would double the time."""
    # Adding zero turns -0.0 into 0.0, so that equal points have equal bits.
    bits = np.add(points, 0.0, order="C").view(np.uint64)
    count, original = _pack_distinct(bits, len(points).bit_length() + 1)
    return bits[:count].view(np.float64), original


@compiled
def _pack_distinct(rows: np.ndarray, table_bits: int) -> tuple[int, np.ndarray]:
    """Moves the distinct rows to the front, by a hash table. Says how many, and where each went."""
    table, went = np.full(1 << table_bits, -1), np.empty(len(rows), np.int64)
    count = 0
    for i in range(len(rows)):
        x, y, z = rows[i, 0], rows[i, 1], rows[i, 2]
        mixed = np.uint64(0)
        for word in (x, y, z):
            mixed ^= word
            mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        slot = np.int64(mixed >> np.uint64(64 - table_bits))
        while table[slot] >= 0:
            held = table[slot]
            if rows[held, 0] == x and rows[held, 1] == y and rows[held, 2] == z:
                break
            slot = (slot + 1) & (len(table) - 1)
        else:
            table[slot] = count
            rows[count, 0], rows[count, 1], rows[count, 2] = x, y, z
            count += 1
        went[i] = table[slot]
    return count, went


def _checked(xyz: ArrayLike, k: int) -> np.ndarray:
    points = np.asarray(xyz, dtype=np.float64)
    if points.ndim != 2 or points.shape[1] != 3 or not len(points):
        raise UserError(f"normals need points of shape (n, 3) with n > 0, not {points.shape}.")
    if not np.isfinite(points).all():
        raise UserError("normals need finite points, but some are NaN or infinite.")
    if k < 3:
        raise UserError(f"k is {k}, but a plane needs at least 3 points.")
    return points
