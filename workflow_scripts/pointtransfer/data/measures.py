"""What a scan holds beside its form: the `features` of a dataset, as a few numbers a shape.

Stored models depend on each column.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from pointtransfer.data import sampling
from pointtransfer.io.columns import advice
from pointtransfer.io.geometry import Columns, Shape
from pointtransfer.io.point_labels import colours_in

Measures = Mapping[str, np.ndarray]  # by feature: (columns,) of one shape, or (shapes, columns)

WITH_UNITS = ("size", "intensity")  # whose first column is the logarithm of a magnitude
QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
SURFACE_POINTS = 2048
_THINNEST = 1e-3  # of the radius, so that a flat shape's thickness has a logarithm


def measure(shape: Shape, names: Sequence[str], up: str) -> Measures:
    """Of a shape with finite points. A ValueError says which feature it lacks."""
    columns = shape.columns() if set(names) & _OF_COLUMNS.keys() else {}
    columns = {name.removeprefix("scalar_"): values for name, values in columns.items()}
    found = (_OF_COLUMNS[n](columns) if n in _OF_COLUMNS else _size(shape, up) for n in names)
    return {name: values.astype(np.float32) for name, values in zip(names, found, strict=True)}


def stacked(each: Sequence[Measures]) -> Measures:
    return {name: np.array([one[name] for one in each]) for name in each[0]}


def _size(shape: Shape, up: str) -> np.ndarray:
    """Logarithms of its radius, mean radius, width, length, height and spread in height."""
    xyz = shape.vertices
    if len(shape.triangles):  # whose vertices crowd where it has detail
        xyz = sampling.sample(shape, SURFACE_POINTS, np.random.default_rng(0))
    xyz = sampling.turn_upright(xyz - xyz.mean(0), up)
    flat, heights, radii = xyz[:, :2], xyz[:, 2], np.linalg.norm(xyz, axis=1)
    if not radii.any():
        raise ValueError("all its points are the same")
    sides = np.ptp(flat @ np.linalg.eigh(flat.T @ flat)[1], axis=0)
    lengths = [radii.max(), _magnitude(radii), *sides, np.ptp(heights), heights.std()]
    return np.log(np.maximum(lengths, _THINNEST * radii.max()))


def _colour(columns: Columns) -> np.ndarray:
    """The distributions of red, green and blue, and of each one's share of the three."""
    # Of more than three unnamed columns, the last may be a label.
    is_plain = sum(map(str.isdecimal, columns)) == 3
    colours = colours_in({k: v for k, v in columns.items() if is_plain or not k.isdecimal()})
    if colours is None:
        raise ValueError(f"it has no colour. {advice('x, y, z, red, green, blue')}")
    shares = colours / np.maximum(colours.sum(1, keepdims=True), 1)
    return np.hstack([_distribution(values) for values in (*colours.T / 255, *shares.T)])


def _intensity(columns: Columns) -> np.ndarray:
    values = _column(columns, "intensity", "reflectance", "reflectivity", "remission", "i")
    if not values.any():  # LAS has zeros for none
        raise ValueError(f"it has no intensity. {advice('x, y, z, intensity')}")
    return np.hstack([np.log(_magnitude(values)), _distribution(values)])


def _returns(columns: Columns) -> np.ndarray:
    """The shares of the points whose return has each number, and whose pulse had so many."""
    numbers = _column(columns, "return_number", "returnnumber")
    totals = _column(columns, "number_of_returns", "numberofreturns")
    if not (numbers.any() and totals.any()):
        raise ValueError("it has no returns, which are 'return_number' and 'number_of_returns'")
    return np.array([(values > count).mean() for values in (numbers, totals) for count in (1, 2)])


def _column(columns: Columns, *names: str) -> np.ndarray:
    """The finite values under the first of the names that it has, if any."""
    found = (columns[name] for name in names if name in columns)
    values = np.array(next((one for one in found if one.dtype.kind in "fiu"), []), np.float64)
    return values[np.isfinite(values)]


def _distribution(values: np.ndarray) -> np.ndarray:
    return np.hstack([values.mean(), values.std(), np.quantile(values, QUANTILES)])


def _magnitude(values: np.ndarray) -> float:
    return np.sqrt(np.square(values).mean())


_OF_COLUMNS: dict[str, Callable[[Columns], np.ndarray]] = {
    "colour": _colour,
    "intensity": _intensity,
    "returns": _returns,
}
