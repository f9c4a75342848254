"""Hand-made features of each point of a tile, at several scales (after Hackel et al., 2016).

None changes when the tile is turned about z, but for the way in which grids fall on it.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from pointtransfer.data.rooms.prepared import Cloud, Scenes

VERSION = 1  # a stored model reads the features of one version
GEOMETRY, COLOUR = "geometry", "colour"
INPUTS = {"intensity": ("intensity",), "returns": ("return_number", "number_of_returns")}
FINEST = 0.25  # in voxels. Points in one cell of this side share their features.
SCALES = (1, 2, 4, 8)  # the sides of cells, in voxels
NEIGHBOURS = 16  # cells in a neighbourhood, at each scale
CLOSEST = (6, 12, 32)  # points in the finest neighbourhoods
_ROWS_AT_ONCE = 2**15


class Features(NamedTuple):
    """A row describes the points of one small cell."""

    values: np.ndarray  # (rows, features) float32
    inputs: np.ndarray  # (features,): what each stems from, such as "geometry" or "colour"
    standing: np.ndarray  # (rows,): the point that each row was taken at
    places: np.ndarray  # (points,): each point's row
    voxels: np.ndarray  # (rows,): each row's voxel
    links: csr_array  # (voxels, voxels): a weighted mean over neighbours on the same surface

    def of(self, inputs: Collection[str]) -> np.ndarray:
        """The values that stem from the geometry, or from these inputs."""
        return self.values[:, np.isin(self.inputs, [GEOMETRY, *inputs])]

    def smoothed(self, shares: np.ndarray, steps: int) -> np.ndarray:
        """(rows, classes), spread along surfaces but hardly across their edges."""
        if not steps:
            return shares
        shares = _means(shares, self.voxels)
        for _ in range(steps):
            shares = self.links @ shares
        return shares[self.voxels]


class _Planes(NamedTuple):
    """Of (n, k, 3) neighbourhoods."""

    centres: np.ndarray  # (n, 3)
    spreads: np.ndarray  # (n, 3): the standard deviation along each axis, the least first
    normals: np.ndarray  # (n, 3), pointing up
    shape: np.ndarray  # (n, 6): flatness, width, size, and three measures of being upright

    @classmethod
    def through(cls, near: np.ndarray) -> "_Planes":
        centres = near.mean(1)
        offsets = near - centres[:, None]
        variances, axes = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets / near.shape[1])
        spreads = np.sqrt(variances.clip(1e-8))
        normals = axes[:, :, 0] * np.where(axes[:, 2:, 0] < 0, -1, 1).astype(np.float32)
        upright = normals[:, 2], np.abs(axes[:, 2, 2]), offsets[..., 2].std(1)
        shape = np.column_stack([spreads[:, :2] / spreads[:, 2:], spreads[:, 2], *upright])
        return cls(centres, spreads, normals, shape)


def inputs_of(scenes: Scenes) -> list[str]:
    """What the scenes hold beside their geometry. Those without colours are stored as white."""
    measured = [name for name, own in INPUTS.items() if set(own) <= scenes.channels.keys()]
    return [COLOUR] * bool(scenes.colours.min() < 255) + measured


def features_of(tile: Cloud, voxel: float, inputs: Sequence[str]) -> Features:
    """`voxel` is in the unit of the points, which start at zero, with z up."""
    xyz = np.asarray(tile.points, np.float32) / np.float32(voxel)
    standing, places = _cells(xyz / FINEST)
    xyz, tile = xyz[standing], tile.at(standing)
    measured = {name: _measured(tile, name) for name in inputs}
    trees = KDTree(xyz), KDTree(xyz[:, :2])
    parts = np.split(xyz, range(_ROWS_AT_ONCE, len(xyz), _ROWS_AT_ONCE))
    closest = np.vstack([np.column_stack([*_closest(part, xyz, *trees)]) for part in parts])
    columns = [(GEOMETRY, xyz[:, 2:]), (GEOMETRY, closest), *measured.items()]
    for side in SCALES:
        _, cells = _cells(xyz / side)
        centres = _means(xyz, cells)
        near = _nearest(KDTree(centres), centres, NEIGHBOURS)
        planes = _Planes.through(centres[near])
        columns += [(GEOMETRY, _among(xyz, cells, centres[near, 2], planes))]
        columns += [(GEOMETRY, _in_column(xyz, side))]
        for name, values in measured.items():
            around = _means(values, cells)[near]
            columns += [(name, np.c_[around.mean(1), around[..., 0].std(1)][cells])]
        if side == SCALES[0]:
            voxels, links = cells, _links(near, planes.normals)
            measured[GEOMETRY] = _kinds_of_surface(centres, planes)[cells]
    values = np.hstack([own for _, own in columns], dtype=np.float32)
    stems = np.repeat([name for name, _ in columns], [own.shape[1] for _, own in columns])
    return Features(values, stems, standing, places, voxels, links)


def _measured(tile: Cloud, name: str) -> np.ndarray:
    if name == COLOUR:  # as brightness, and the shares of red and green, which shadows leave alone
        total = tile.colours.sum(1, np.float32, keepdims=True) + 1
        return np.c_[total / 3, tile.colours[:, :2] / total]
    values = np.column_stack([tile.channels[channel] for channel in INPUTS[name]])
    return np.c_[np.diff(values), values]  # for returns, how many follow this one


def _closest(
    own: np.ndarray, xyz: np.ndarray, space: KDTree, ground: KDTree
) -> Iterator[np.ndarray]:
    """How each point lies among its nearest: above or below their plane, and their heights."""
    offsets = xyz[_nearest(space, own, max(CLOSEST))] - own[:, None]
    rises = xyz[_nearest(ground, own[:, :2], max(CLOSEST)), 2] - own[:, 2:]
    for count in CLOSEST:
        planes = _Planes.through(offsets[:, :count])
        gaps = (offsets[:, :count] @ planes.normals[..., None])[..., 0]
        yield from (planes.shape[:, :4], gaps.mean(1) / planes.spreads[:, 0])
        for heights in (gaps, rises[:, :count]):
            # Centimetres matter near zero, so the far ends are drawn in.
            ends = np.arcsinh(100 * np.c_[heights.min(1), heights.mean(1)])
            yield from ((heights < -1e-4).mean(1, np.float32), ends)


def _among(xyz: np.ndarray, cells: np.ndarray, heights: np.ndarray, planes: _Planes) -> np.ndarray:
    """The shape of each point's neighbourhood of cells, and the point's place in it."""
    offsets = xyz - planes.centres[cells]
    ends = np.c_[heights.min(1), heights.max(1)][cells] - xyz[:, 2:]
    off_plane, aside = (offsets * planes.normals[cells]).sum(1), np.hypot(*offsets[:, :2].T)
    return np.column_stack([planes.shape[cells], offsets[:, 2], off_plane, aside, ends])


def _kinds_of_surface(centres: np.ndarray, planes: _Planes) -> np.ndarray:
    """Level and off the floor, upright, and rough. Coarser scales take their shares."""
    up = planes.normals[:, 2]
    return np.column_stack([(up > 0.9) & (centres[:, 2] > 3), up < 0.25, planes.shape[:, 0]])


def _in_column(xyz: np.ndarray, side: int) -> np.ndarray:
    """The heights in the 3 × 3 columns around each point, and how much of the ground is covered."""
    squares, z = (xyz[:, :2] / side).astype(np.int64), xyz[:, 2]
    at, size = tuple(squares.T), squares.max(0) + 1
    lowest, highest, sums = np.full(size, np.inf), np.full(size, -np.inf), np.zeros((3, *size))
    np.minimum.at(lowest, at, z.astype(float))
    np.maximum.at(highest, at, z.astype(float))
    for power, total in enumerate(sums):
        np.add.at(total, at, z.astype(float) ** power)
    count, first, second = ndimage.uniform_filter(sums, (1, 3, 3), mode="constant")[:, *at]
    low, high = ndimage.minimum_filter(lowest, 3)[at], ndimage.maximum_filter(highest, 3)[at]
    covered = ndimage.uniform_filter(np.sign(sums[0]), 5, mode="constant")[at]
    mean = first / count
    spread = np.sqrt((second / count - mean**2).clip(0))
    heights = z - low, z - lowest[at], high - z, high, z - mean
    return np.stack([*heights, spread, covered], 1, dtype=np.float32)


def _links(near: np.ndarray, normals: np.ndarray) -> csr_array:
    weights = (normals[near] * normals[:, None]).sum(2) ** 16
    weights /= weights.sum(1, keepdims=True)
    starts = np.arange(len(near) + 1) * near.shape[1]
    return csr_array((weights.ravel(), near.ravel(), starts), (len(near), len(near)))


def _nearest(tree: KDTree, points: np.ndarray, count: int) -> np.ndarray:
    return tree.query(points, range(1, min(count, tree.n) + 1))[1]


def _cells(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first point in each cell of side 1, and each point's cell."""
    cells = xyz.astype(np.int64)
    keys = np.ravel_multi_index(tuple(cells.T), cells.max(0) + 1)
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def _means(values: np.ndarray, cells: np.ndarray) -> np.ndarray:
    counts = np.bincount(cells)
    return np.stack([np.bincount(cells, own) / counts for own in values.T], 1, dtype=np.float32)
