"""The plane that best fits each of many small sets of points."""

import numpy as np

from pointtransfer.core.loops import compiled

# Jacobi's method converges quadratically, and a 3 x 3 matrix reaches rounding error within these.
SWEEPS = 5
# Beside a trace of 1 this is nothing, and squaring less could give slow subnormal numbers.
NEGLIGIBLE = 1e-40


def plane_normals(axes: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """Unit normals (m, 3) of the sets (m, k), which index the coordinates (3, n)."""
    return _least_eigenvectors(*_scatter(axes, sets))


@compiled
def _scatter(axes: np.ndarray, sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Covariances scaled to a trace of 1, as the rows xx, yy, zz and the rows yz, zx, xy."""
    count, k = sets.shape
    diagonal, off = np.empty((3, count)), np.empty((3, count))
    for row in range(count):
        # Offsets from one of the set's own points keep their digits far from the origin.
        origin = sets[row, 0]
        x0, y0, z0 = axes[0, origin], axes[1, origin], axes[2, origin]
        sx = sy = sz = xx = yy = zz = yz = zx = xy = 0.0
        for column in range(k):
            i = np.uint64(sets[row, column])
            x, y, z = axes[0, i] - x0, axes[1, i] - y0, axes[2, i] - z0
            sx, sy, sz = sx + x, sy + y, sz + z
            xx, yy, zz = xx + x * x, yy + y * y, zz + z * z
            yz, zx, xy = yz + y * z, zx + z * x, xy + x * y
        squares = k * xx - sx * sx, k * yy - sy * sy, k * zz - sz * sz
        products = k * yz - sy * sz, k * zx - sz * sx, k * xy - sx * sy
        trace = (squares[0] + squares[1] + squares[2]) or 1.0
        for axis in range(3):
            diagonal[axis, row], off[axis, row] = squares[axis] / trace, products[axis] / trace
    return diagonal, off


@compiled
def _least_eigenvectors(diagonal: np.ndarray, off: np.ndarray) -> np.ndarray:
    """By Jacobi rotations, which stay accurate where eigenvalues repeat. Overwrites its input."""
    count = diagonal.shape[1]
    vectors = np.zeros((3, 3, count))  # eigenvector, coordinate, matrix
    for axis in range(3):
        vectors[axis, axis] = 1.0
    cos, sin = np.empty(count), np.empty(count)
    # All the matrices take each step together, so that the steps vectorise.
    for step in range(3 * SWEEPS):
        p, q, r = step % 3, (step + 1) % 3, (step + 2) % 3
        _annul(diagonal[p], diagonal[q], off[r], cos, sin)
        _rotate(off[q], off[p], cos, sin)
        for axis in range(3):
            _rotate(vectors[p, axis], vectors[q, axis], cos, sin)
    normals = np.empty((count, 3))
    for i in range(count):
        least = int(diagonal[1, i] < diagonal[0, i])
        least = 2 if diagonal[2, i] < diagonal[least, i] else least
        for axis in range(3):
            normals[i, axis] = vectors[least, axis, i]
    return normals


@compiled
def _annul(
    pp: np.ndarray, qq: np.ndarray, pq: np.ndarray, cos: np.ndarray, sin: np.ndarray
) -> None:
    """Diagonalises the 2 x 2 blocks, and stores the rotations that do so."""
    for i in range(len(pq)):
        entry = pq[i] if abs(pq[i]) > NEGLIGIBLE else 0.0
        half = (qq[i] - pp[i]) / 2
        tan = entry / (half + np.copysign(np.sqrt(half**2 + entry**2 + NEGLIGIBLE**4), half))
        cos[i] = 1 / np.sqrt(1 + tan * tan)
        sin[i] = tan * cos[i]
        pp[i], qq[i], pq[i] = pp[i] - tan * entry, qq[i] + tan * entry, 0.0


@compiled
def _rotate(p: np.ndarray, q: np.ndarray, cos: np.ndarray, sin: np.ndarray) -> None:
    for i in range(len(p)):
        p[i], q[i] = cos[i] * p[i] - sin[i] * q[i], sin[i] * p[i] + cos[i] * q[i]
