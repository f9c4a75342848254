"""Finds thinned, resampled and jittered copies of a shape.

A sketch is a shape's density on a coarse grid, hashed into a few hundred numbers. Two sketches are
compared in units of their sampling noise: two samplings of one surface lie about 1 apart, clouds
that share most of their points much nearer, and different shapes further. Plain shapes resemble
one another by chance, so copies must also stand clearly apart from every other shape.
The lowest hashes of the points as read show a cloud that is part of another.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from pointtransfer.data.copies import components
from pointtransfer.data.sampling import sample
from pointtransfer.io.geometry import Shape

CELL = 0.2  # the grid's step, as a share of the shape's root-mean-square radius
BUCKETS = 256
HASHES, FEWEST_SHARED = 64, 4  # of a cloud's points: the lowest, and how many show a subset
WIDTH = 2 + BUCKETS + HASHES
MESH_POINTS = 4096  # that a mesh is sketched from
SAME_POINTS, SAME_SURFACE = 0.03, 2.0  # the largest distances between such copies
# The nearest other shape must lie GAP * exp(GAP_BY_CHANCE / √cells) times as far as the copies.
GAP, GAP_BY_CHANCE = 1.2, 4.0
MOST_COPIES = 32  # of one shape, unless they have the same points
TREES, LEAF = 4, 512  # a shape is compared with at most LEAF others in each tree

_SIDE, _POINTS_AT_ONCE = 64, 16_384  # the grid wraps round after _SIDE cells
_STRIDES = np.array([(_SIDE + 1) ** 2, _SIDE + 1, 1])
_CORNERS = np.array(list(product((0, 1), repeat=3))) @ _STRIDES
_ODD = np.uint64(0x9E3779B97F4A7C15)
# The upper half of the buckets counts negatively. RandomState's stream is the same in every NumPy.
_BUCKET_OF = np.pad(
    np.random.RandomState(0).randint(2 * BUCKETS, size=(_SIDE,) * 3), (0, 1), "wrap"
).ravel()


def sketch(shape: Shape, seed: int = 0, labels: np.ndarray | None = None) -> np.ndarray:
    """(WIDTH,) float32, whatever the shape's place and size and the order of its points.

    It holds the sampling noise, about how many cells the shape fills, the hashed density, and the
    lowest hashes of its points, which alone depend on place and size. `labels` has an integer for
    each point of a scene. Flat tiles on one raster differ in little else.
    """
    is_mesh = len(shape.triangles) > 0
    xyz = sample(shape, MESH_POINTS, np.random.default_rng(seed)) if is_mesh else shape.vertices
    offsets = np.ascontiguousarray((xyz - xyz[0]).T, np.float64)
    offsets -= offsets.mean(axis=1, keepdims=True)
    offsets /= CELL * np.sqrt(np.einsum("ij,ij", offsets, offsets) / len(xyz))
    sums, power = np.zeros(2 * BUCKETS), 0.0
    for start in range(0, len(xyz), _POINTS_AT_ONCE):
        places = offsets[:, start : start + _POINTS_AT_ONCE] + 0.5
        cells = np.floor(places)
        x, y, z = np.stack([1 - (places - cells), places - cells], axis=1)
        weights = ((x[:, None] * y)[:, :, None] * z).ravel()
        if labels is not None:  # each label has a part of the grid to itself
            cells += labels[start : start + _POINTS_AT_ONCE] // _SIDE ** np.arange(3)[:, None]
        corners = _CORNERS[:, None] + _STRIDES @ (cells.astype(np.int64) & (_SIDE - 1))
        sums += np.bincount(_BUCKET_OF.take(corners.ravel()), weights, 2 * BUCKETS)
        power += weights @ weights / len(xyz)
    density = (sums[:BUCKETS] - sums[BUCKETS:]) / len(xyz)
    scales = np.array([power / len(xyz), power / (density @ density)])
    return np.concatenate([scales, density, _lowest_hashes(xyz)], dtype=np.float32)


def _lowest_hashes(xyz: np.ndarray) -> np.ndarray:
    """(HASHES,) in order, from 0 to 1, and then infinity if the points run out."""
    mixed = np.zeros(len(xyz), np.uint64)
    for axis in range(3):
        with np.errstate(over="ignore"):
            bits = (xyz[:, axis].astype(np.float32) + 0).view(np.uint32)  # -0 becomes 0
        mixed = (mixed ^ (mixed >> 29) ^ bits) * _ODD
    hashes = np.full(HASHES, np.inf, np.float32)
    lowest = np.unique((mixed >> 1).view(np.int64).astype(np.float32))[:HASHES] / 2.0**63
    hashes[: len(lowest)] = lowest
    return hashes


def _is_part(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """By rows of lowest hashes: whether each of these that those could show is among them."""
    both = np.sort(np.hstack([these, those]), axis=1)
    shared = ((both[:, 1:] == both[:, :-1]) & (both[:, 1:] <= 1)).sum(axis=1)
    return (shared >= FEWEST_SHARED) & (shared == (these <= those[:, -1:].clip(max=1)).sum(axis=1))


def near_pairs(sketches: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(2, pairs) rows of the (N, WIDTH) sketches that are copies. Their labels may differ.

    A surface that most of a class shares is what the class looks like, as with parts from one
    mould. Those shapes are copies only if they have the same points.
    """
    if len(sketches) < 2:
        return np.empty((2, 0), int)
    pairs, is_same = _candidates(sketches)
    clusters = components(len(labels), pairs)
    shares = _sizes(clusters * (labels.max() + 1) + labels)
    is_typical = np.isin(clusters, clusters[(shares > 2) & (2 * shares > _sizes(labels))])
    return pairs[:, is_same | ~is_typical[pairs[0]]]


def _sizes(keys: np.ndarray) -> np.ndarray:
    _, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[places]


def _candidates(sketches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs that pass for copies, and which of them have nearly the same points."""
    count = len(sketches)
    others, distances = _nearest(sketches)
    # The fewer cells a shape fills, the more its distances vary by chance.
    chance = np.exp(GAP_BY_CHANCE / np.sqrt(sketches[:, 1:2].clip(max=BUCKETS)))
    inner, outer = distances[:, :-1], distances[:, 1:]
    ends = (inner <= SAME_SURFACE) & (outer >= GAP * chance * inner) & np.isfinite(outer)
    is_inside = np.zeros(distances.shape, bool)
    is_inside[:, :-1] = np.logical_or.accumulate(ends[:, ::-1], axis=1)[:, ::-1]
    is_same = distances <= SAME_POINTS
    own = np.broadcast_to(np.arange(count)[:, None], others.shape)
    forth, back = (own * count + others)[is_inside], (others * count + own)[is_inside]
    is_inside[is_inside.copy()] = np.isin(forth, back)  # each must count the other as a copy
    hashes = sketches[:, -HASHES:]
    is_part = np.stack([_is_part(hashes, hashes[rank]) for rank in others.T], axis=1)
    is_copy = is_inside | is_same | is_part
    return np.stack([own[is_copy], others[is_copy]]), is_same[is_copy]


def _nearest(sketches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of each sketch's nearest others, and their distances, nearest first."""
    noise, densities = sketches[:, 0], np.ascontiguousarray(sketches[:, 2:-HASHES])
    count, rng = len(sketches), np.random.RandomState(0)
    trees, kept = (1 if count <= LEAF else TREES), min(MOST_COPIES, count - 1)
    others = np.empty((count, trees, kept), np.int64)
    distances = np.empty((count, trees, kept), np.float32)
    for tree in range(trees):
        for rows in _leaves(densities, np.arange(count), rng):
            centred = densities[rows] - densities[rows].mean(axis=0)
            norms = np.einsum("ij,ij->i", centred, centred)
            apart = norms[:, None] + norms - 2 * (centred @ centred.T)
            apart /= noise[rows, None] + noise[rows]
            np.fill_diagonal(apart, np.inf)
            best = apart.argpartition(kept - 1, axis=1)[:, :kept]
            others[rows, tree], distances[rows, tree] = rows[best], _take(apart, best)
    order = others.reshape(count, -1).argsort(axis=1)
    others, distances = (_take(found.reshape(count, -1), order) for found in (others, distances))
    distances[:, 1:][others[:, 1:] == others[:, :-1]] = np.inf  # found by several trees
    order = distances.argsort(axis=1, kind="stable")[:, :kept]
    return _take(others, order), _take(distances, order).clip(min=0)


def _leaves(
    densities: np.ndarray, rows: np.ndarray, rng: np.random.RandomState
) -> Iterator[np.ndarray]:
    """Halves the rows along the line through two of them, until at most LEAF are left."""
    if len(rows) <= LEAF:
        yield rows
        return
    one, other = densities[rng.choice(rows, 2, replace=False)]
    for half in np.array_split(rows[np.argsort(densities[rows] @ (one - other))], 2):
        yield from _leaves(densities, half, rng)


def _take(table: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.take_along_axis(table, columns, axis=1)
