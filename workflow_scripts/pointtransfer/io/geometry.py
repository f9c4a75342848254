"""What every reader of a mesh or point-cloud file returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

# Beyond this many columns, an array of three rows is taken to be transposed.
MOST_COLUMNS = 16

# A value for each point, under a lower-case name or, with no name, the column's number from 1.
Columns = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Shape:
    """Vertices (n, 3) float64, and triangles (m, 3) that index them. A cloud has no triangles."""

    vertices: np.ndarray
    triangles: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.int64))
    columns: Callable[[], Columns] = dict  # all but x, y and z; only scenes pay for parsing them

    def checked(self) -> "Shape":
        count = len(self.vertices)
        if ((self.triangles < 0) | (self.triangles >= count)).any():
            raise ValueError(f"a face index is out of range for its {count} vertices")
        return self

    def without_non_finite(self) -> "Shape":
        """Drops the rows that hold NaN or infinity, and the triangles that touch them."""
        if len(self.vertices) and np.isfinite(self.vertices).all():
            return self
        finite = np.isfinite(self.vertices).all(axis=1)
        if not finite.any():
            raise ValueError("it holds no finite points")
        triangles = self.triangles[finite[self.triangles].all(axis=1)]
        if len(self.triangles) and not len(triangles):
            raise ValueError("every face has a vertex that is not finite")
        return Shape(
            self.vertices[finite],
            (np.cumsum(finite) - 1)[triangles],
            lambda: {name: values[finite] for name, values in self.columns().items()},
        )


def cloud_from_array(array: np.ndarray) -> Shape:
    """A cloud from the first three columns, or from the fields x, y and z."""
    if array.dtype.names:
        return cloud_from_columns({name: array[name] for name in array.dtype.names})
    if array.dtype.kind not in "fiu":
        raise ValueError(f"it holds {array.dtype}, not plain numbers")
    if array.ndim != 2 or array.shape[1] < 3:
        raise ValueError(f"its shape is {array.shape}, not (points, 3 or more columns)")
    if len(array) == 3 and array.shape[1] > MOST_COLUMNS:
        raise ValueError(f"its shape is {array.shape}; transpose it so that a row is a point")
    return Shape(
        np.array(array[:, :3], dtype=np.float64),
        columns=lambda: {str(i + 1): array[:, i] for i in range(3, array.shape[1])},
    )


def cloud_from_columns(named: Mapping[str, np.ndarray]) -> Shape:
    columns = {name.lower(): np.ravel(values) for name, values in named.items()}
    if not {"x", "y", "z"} <= columns.keys():
        raise ValueError(f"it has no x, y and z, only: {', '.join(named)}")
    xyz = np.stack([columns.pop(axis) for axis in "xyz"], axis=1, dtype=np.float64)
    return Shape(xyz, columns=lambda: columns)


def triangulate(polygons: Sequence[Sequence[int]] | np.ndarray) -> np.ndarray:
    """Cuts each polygon into a fan."""
    if isinstance(polygons, np.ndarray) and polygons.shape[1:] == (3,):
        return polygons.astype(np.int64)
    fans = [(p[0], p[i], p[i + 1]) for p in polygons for i in range(1, len(p) - 1)]
    # An index too large for int64 is out of range all the same.
    return np.array(fans, dtype=np.float64).clip(-1, 2**62).astype(np.int64).reshape(-1, 3)
