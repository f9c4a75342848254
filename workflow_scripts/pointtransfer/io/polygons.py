"""Cuts a mesh's polygons into triangles that cover them and nothing else."""

from collections.abc import Sequence

import numpy as np

MOST_CONCAVE_CORNERS = 2000  # clipping ears takes quadratic time or more
# Rounded corners along a straight edge may fold this share of a convex polygon's area.
ROUNDING = 1e-4

Polygons = Sequence[Sequence[int]] | np.ndarray


def triangulate(polygons: Polygons, vertices: np.ndarray) -> np.ndarray:
    """Triangles (m, 3) for polygons whose corners index `vertices` (n, 3)."""
    sizes = np.fromiter(map(len, polygons), np.int64) - 2
    return mend_fans(fans(polygons), sizes[sizes > 0], vertices)


def fans(polygons: Polygons) -> np.ndarray:
    """Triangles (m, 3) that spread from each polygon's first corner."""
    if isinstance(polygons, np.ndarray) and polygons.shape[1:] == (3,):
        return polygons.astype(np.int64)
    corners = [(p[0], p[i], p[i + 1]) for p in polygons for i in range(1, len(p) - 1)]
    # An index too large for int64 is out of range all the same.
    return np.array(corners, dtype=np.float64).clip(-1, 2**62).astype(np.int64).reshape(-1, 3)


def mend_fans(triangles: np.ndarray, sizes: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """Cuts again each fan that leaves its polygon. `sizes` counts the triangles of each fan."""
    if len(sizes) == len(triangles) or triangles.min() < 0 or triangles.max() >= len(vertices):
        return triangles  # `Shape.checked` tells of an index that is out of range
    starts, mended = np.cumsum(sizes) - sizes, triangles.copy()
    with np.errstate(all="ignore"):  # faces that are not finite are dropped later
        first, second, third = vertices[triangles.T]
        areas = np.cross(second - first, third - first)
        normals = np.add.reduceat(areas, starts)
        along = (areas * np.repeat(normals, sizes, axis=0)).sum(axis=1)
        # A triangle outside its polygon faces the other way.
        folded = np.minimum.reduceat(along, starts) < -ROUNDING * (normals**2).sum(axis=1)
    for start, size, normal in zip(starts[folded], sizes[folded], normals[folded], strict=True):
        fan = mended[start : start + size]
        corners = np.array([*fan[0, :2], *fan[:, 2]])
        if ears := _clip_ears(_flattened(vertices[corners], normal)):
            fan[:] = corners[ears]
    return mended


def _flattened(corners: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """As complex numbers that run anticlockwise."""
    axis = np.abs(normal).argmax()
    across, up = (corners - corners[0]).T[[(axis + 1) % 3, (axis + 2) % 3]]
    return across + 1j * np.sign(normal[axis]) * up


def _clip_ears(points: np.ndarray) -> list[list[int]]:
    """Nothing, if the outline crosses itself so that it has no inside."""
    if len(points) > MOST_CONCAVE_CORNERS:
        raise ValueError(
            f"a concave face has {len(points)} corners, and the most is {MOST_CONCAVE_CORNERS}; "
            "export the mesh as triangles"
        )
    left, ears, misses = list(range(len(points))), [], 0
    while len(left) > 3:
        if _is_ear(points[left[:3]], points[left[3:]]):
            ears.append(left[:3])
            del left[1]
            misses = 0
        elif (misses := misses + 1) > len(left):
            return []
        left.append(left.pop(0))
    return [*ears, left]


def _is_ear(ear: np.ndarray, others: np.ndarray) -> bool:
    a, b, c = ear
    if (turn := _turn(a, b, c)) <= 0:
        return bool(turn == 0)  # a corner with no area may go at any time
    # An outline that reaches a hole by a slit passes through some corners twice.
    others = others[(others != a) & (others != b) & (others != c)]
    inside = (_turn(a, b, others) >= 0) & (_turn(b, c, others) >= 0) & (_turn(c, a, others) >= 0)
    return not inside.any()


def _turn(start: np.ndarray, end: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Positive for points to the left of the line."""
    line, offsets = end - start, points - start
    return line.real * offsets.imag - line.imag * offsets.real
