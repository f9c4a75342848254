"""Cutting a scene into tiles and columns, in the same way for training and for `predict`."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pointtransfer.data.sampling import turn_upright

TILE_BLOCKS = 8  # a network on voxels trains on no more at once
# Heights count from a tile's floor, so one low return would lift all of it. In real rooms and
# aerial scans, no gap among the lowest points was over 0.03 blocks.
_STRAY_SHARE, _STRAY_GAP, _FEWEST_TO_TELL = 0.005, 0.04, 100


class Tile(NamedTuple):
    """Its points come column by column."""

    rows: np.ndarray  # of the scene
    points: np.ndarray  # (n, 3) float32, z up, in blocks from the tile's corner and floor
    block_sizes: list[int]


def tiles_of(
    xyz: np.ndarray, checksum: str, up: str, block: float, wanted: np.ndarray | None = None
) -> Iterator[Tile]:
    """All the tiles, or those that hold a point marked in `wanted`."""
    xyz = turn_upright(xyz - xyz[0], up) / block
    rng = np.random.default_rng(int(checksum, 16))
    for rows in _rows_of_tiles(xyz):
        if wanted is None or wanted[rows].any():
            tile = as_tile(xyz[rows], rng)
            yield tile._replace(rows=rows[tile.rows])


def as_tile(xyz: np.ndarray, rng: np.random.Generator) -> Tile:
    """Of (n, 3) upright points, in blocks."""
    corner = [*xyz[:, :2].min(0), floor_of(xyz[:, 2])]
    points = (xyz - corner).clip(min=0).astype(np.float32)
    order, sizes = into_columns(points, rng)
    return Tile(order, points[order], sizes)


def tile_sides(extent: np.ndarray) -> np.ndarray:
    """For a scene's (2,) extent, in blocks. They are whole blocks, and as equal as can be."""
    blocks = np.floor(extent) + 1
    return np.ceil(blocks / np.ceil(blocks / TILE_BLOCKS))


def areas_of(ground: np.ndarray, count: int, counted: np.ndarray) -> list[np.ndarray]:
    """Cuts (n, 2) into `count` rectangles with equal shares of the `counted` points, as rows.

    There are fewer if the points run out.
    """

    def cut(rows: np.ndarray, count: int) -> list[np.ndarray]:
        marked = ground[rows[counted[rows]]]
        if count == 1 or not len(marked):
            return [rows]
        axis, first = np.ptp(marked, axis=0).argmax(), count // 2
        is_low = ground[rows, axis] < np.quantile(marked[:, axis], first / count)
        return cut(rows[is_low], first) + cut(rows[~is_low], count - first)

    return [rows for rows in cut(np.arange(len(ground)), count) if len(rows)]


def floor_of(heights: np.ndarray) -> float:
    """The lowest of these (points,), in blocks, but for a few strays far below all the others."""
    count = min(len(heights), 1 + math.ceil(_STRAY_SHARE * len(heights)))
    lowest = np.sort(np.partition(heights, count - 1)[:count])
    above_gaps = lowest[1:][np.diff(lowest) > _STRAY_GAP]
    return above_gaps[-1] if len(above_gaps) and len(heights) >= _FEWEST_TO_TELL else lowest[0]


def into_columns(points: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, list[int]]:
    """The order that groups the points by column, shuffled within each, and the columns' sizes."""
    shuffled = rng.permutation(len(points))
    order, sizes = by_cell(np.floor(points[shuffled, :2]))
    return shuffled[order], sizes


def _rows_of_tiles(xyz: np.ndarray) -> list[np.ndarray]:
    xy = xyz[:, :2] - xyz[:, :2].min(0)
    order, sizes = by_cell(xy // tile_sides(xy.max(0)))
    return np.split(order, np.cumsum(sizes)[:-1])


def by_cell(cells: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """The stable order that brings equal rows of (n, 2) together, and the size of each group."""
    order = np.lexsort((cells[:, 1], cells[:, 0]))
    starts = np.flatnonzero(np.diff(cells[order], axis=0).any(1)) + 1
    return order, np.diff([0, *starts, len(cells)]).tolist()
