"""What every reader of a mesh or point-cloud file returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from pointtransfer.io.columns import Names, advice, field_names
from pointtransfer.io.text import some

# A table with more unnamed columns than this, and no more rows, is taken to be transposed.
MOST_COLUMNS = 16
# Fewer rows than this could pass for numbered ones by chance.
ROWS_TO_SPOT_AN_INDEX = 8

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

    def marking_missed_returns(self) -> "Shape":
        """Puts NaN for the rows of zeros that a scanner writes where no pulse came back.

        The origin is a real point in a mesh, and in a cloud that repeats others about as often.
        """
        if len(self.triangles) or np.count_nonzero(self.vertices[:, 0] == 0) < 2:
            return self
        is_zero = np.count_nonzero(self.vertices, axis=1) == 0
        if not 1 < is_zero.sum() < len(is_zero):
            return self
        others = self.vertices[~is_zero & np.isfinite(self.vertices).all(axis=1)]
        _, repeats = np.unique(np.ascontiguousarray(others).view("V24"), return_counts=True)
        if is_zero.sum() < 2 * repeats.max(initial=0):
            return self
        return replace(self, vertices=np.where(is_zero[:, None], np.nan, self.vertices))

    def without_non_finite(self) -> "Shape":
        """Drops the rows that hold NaN or infinity, and the triangles that touch them."""
        if len(self.vertices) and np.isfinite(self.vertices).all():
            return self
        finite = np.isfinite(self.vertices).all(axis=1)
        if not finite.any():
            raise ValueError("it holds no finite points" if len(finite) else "it holds no points")
        triangles = self.triangles[finite[self.triangles].all(axis=1)]
        if len(self.triangles) and not len(triangles):
            raise ValueError("every face has a vertex that is not finite")
        return Shape(
            self.vertices[finite],
            (np.cumsum(finite) - 1)[triangles],
            lambda: {name: values[finite] for name, values in self.columns().items()},
        )


def cloud_from_array(array: np.ndarray, columns: Names = None) -> Shape:
    """A cloud from the fields that `columns` or the array calls x, y and z, or the first three."""
    if own := array.dtype.names:
        names = field_names(columns, len(own)) if columns else own
        try:
            return cloud_from_columns(
                {new: array[old] for new, old in zip(names, own, strict=True)}
            )
        except ValueError as error:
            raise ValueError(f"{error}. {advice('time, x, y, z')}") from None
    if array.dtype.kind not in "fiu":
        raise ValueError(f"it holds {array.dtype}, not plain numbers")
    if array.ndim != 2 or array.shape[1] < 3:
        raise ValueError(f"its shape is {array.shape}, not (points, 3 or more columns)")
    if columns:
        names = field_names(columns, array.shape[1])
        return cloud_from_columns(dict(zip(names, array.T, strict=True)))
    xyz = np.array(array[:, :3], dtype=np.float64)
    require_coordinates(xyz, array.shape[1])
    return Shape(xyz, columns=lambda: {str(i + 1): array[:, i] for i in range(3, array.shape[1])})


def require_coordinates(xyz: np.ndarray, width: int) -> None:
    """Refuses the first three of `width` unnamed columns, (n, 3), if they are not x, y and z."""
    if 0 < len(xyz) <= MOST_COLUMNS < width:
        raise ValueError(f"its shape is {(len(xyz), width)}; transpose it so that a row is a point")
    if width > 3 and len(xyz) >= ROWS_TO_SPOT_AN_INDEX and _begins_with_an_index(xyz):
        raise ValueError(f"the first column may be a row number. {advice('id, x, y, z')}")


def _begins_with_an_index(xyz: np.ndarray) -> bool:
    """It counts the rows, or is the one column of whole numbers and repeats none of them."""
    first = xyz[:, 0]
    if not (np.isfinite(first).all() and (first == first.round()).all()):
        return False
    others_have_fractions = (np.modf(xyz[:, 1:])[0] != 0).any(axis=0).all()
    is_distinct = len(np.unique(first)) == len(first)
    return bool((np.diff(first) == 1).all() or (others_have_fractions and is_distinct))


def cloud_from_columns(named: Mapping[str, np.ndarray]) -> Shape:
    columns = {name.lower(): np.ravel(values) for name, values in named.items()}
    if not {"x", "y", "z"} <= columns.keys():
        raise ValueError(f"it has no x, y and z, only: {some(named)}")
    xyz = np.stack([columns.pop(axis) for axis in "xyz"], axis=1, dtype=np.float64)
    return Shape(xyz, columns=lambda: columns)
