"""From a shape as read to a normalised, upright cloud."""

import hashlib

import numpy as np

from pointtransfer.io.geometry import Shape

# Proper rotations, so that no shape is mirrored. Each acts on column vectors.
TO_Z_UP = {
    "x": np.array([[0.0, 0, -1], [0, 1, 0], [1, 0, 0]]),
    "y": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "z": np.eye(3),
}


def checksum(shape: Shape) -> str:
    """16 hex digits that depend on the coordinates alone."""
    # Adding zero turns -0.0 into 0.0.
    return hashlib.sha256((shape.vertices + 0.0).astype("<f8").tobytes()).hexdigest()[:16]


def sample(shape: Shape, count: int, rng: np.random.Generator) -> np.ndarray:
    """Points in random order: `count` on a mesh's surface, or at most `count` of a cloud's."""
    return sample_with_vertices(shape, count, rng)[0]


def sample_with_vertices(
    shape: Shape, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """As `sample`, with each point's vertex: on a mesh, the corner that weighs most in it."""
    if len(shape.triangles):
        return _sample_surface(shape, count, rng)
    size = len(shape.vertices)
    chosen = rng.choice(size, min(size, count), replace=False)
    return shape.vertices[chosen], chosen


def _sample_surface(
    shape: Shape, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    origin, second, third = shape.vertices.take(shape.triangles.T, axis=0)  # quicker than []
    u, v = second - origin, third - origin
    areas = np.linalg.norm(np.cross(u, v), axis=1)
    if not areas.any():
        raise ValueError("its faces have no area")
    chosen = rng.choice(len(areas), count, p=areas / areas.sum())
    weights = rng.random((count, 2))
    # The parallelogram's far half folds back onto the triangle.
    weights = np.where(weights.sum(axis=1, keepdims=True) > 1, 1 - weights, weights)
    xyz = origin[chosen] + weights[:, :1] * u[chosen] + weights[:, 1:] * v[chosen]
    return xyz, shape.triangles[chosen, np.c_[1 - weights.sum(axis=1), weights].argmax(axis=1)]


def turn_upright(xyz: np.ndarray, up: str) -> np.ndarray:
    """Rotates the axis `up` onto z."""
    return xyz @ TO_Z_UP[up].T


def normalise(xyz: np.ndarray) -> np.ndarray:
    """Subtracts the centroid and divides by the largest radius, in float64."""
    # Starting from one of the points makes equal points exactly zero, which a mean would not.
    offsets = xyz.astype(np.float64) - xyz[0]
    extent = np.abs(offsets).max()
    if extent == 0:
        raise ValueError("all its points are the same")
    centred = offsets / extent
    centred -= centred.mean(axis=0)
    return centred / np.linalg.norm(centred, axis=1).max()


def fill(xyz: np.ndarray, count: int) -> np.ndarray:
    """Repeats a normalised cloud's points in turn until there are `count`."""
    # Uneven repeats move the centroid.
    return xyz if len(xyz) == count else normalise(np.resize(xyz, (count, 3)))
