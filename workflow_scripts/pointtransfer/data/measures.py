"""What a scan holds beside its form: the `features` of a dataset, as a few numbers a shape."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from pointtransfer.data import sampling, summaries
from pointtransfer.io.columns import advice
from pointtransfer.io.geometry import Columns, Shape
from pointtransfer.io.point_labels import CHANNELS, colours_in

Measures = Mapping[str, np.ndarray]  # by feature: (columns,) of one shape, or (shapes, columns)

WITH_UNITS = ("size", "intensity")  # whose first column is the logarithm of a magnitude
SURFACE_POINTS = 2048


def measure(shape: Shape, names: Sequence[str], up: str) -> Measures:
    """Of a shape with finite points. A ValueError says which feature it lacks."""
    columns = shape.columns() if set(names) & _OF_COLUMNS.keys() else {}
    columns = {name.removeprefix("scalar_"): values for name, values in columns.items()}
    found = (_OF_COLUMNS[n](columns) if n in _OF_COLUMNS else _size(shape, up) for n in names)
    return {name: values.astype(np.float32) for name, values in zip(names, found, strict=True)}


def stacked(each: Sequence[Measures]) -> Measures:
    return {name: np.array([one[name] for one in each]) for name in each[0]}


def _size(shape: Shape, up: str) -> np.ndarray:
    xyz = shape.vertices
    if len(shape.triangles):  # whose vertices crowd where it has detail
        xyz = sampling.sample(shape, SURFACE_POINTS, np.random.default_rng(0))
    xyz = sampling.turn_upright(xyz - xyz.mean(0), up)
    if not xyz.any():
        raise ValueError("all its points are the same")
    return summaries.size(xyz)


def _colour(columns: Columns) -> np.ndarray:
    # Of more than three unnamed columns, the last may be a label.
    is_plain = sum(map(str.isdecimal, columns)) == 3
    colours = colours_in({k: v for k, v in columns.items() if is_plain or not k.isdecimal()})
    if colours is None:
        raise ValueError(f"it has no colour. {advice('x, y, z, red, green, blue')}")
    return summaries.colour(colours.astype(np.float64))


def _intensity(columns: Columns) -> np.ndarray:
    values = _column(columns, *CHANNELS["intensity"], "i")
    if not values.any():  # LAS has zeros for none
        raise ValueError(f"it has no intensity. {advice('x, y, z, intensity')}")
    return summaries.intensity(values)


def _returns(columns: Columns) -> np.ndarray:
    numbers = _column(columns, *CHANNELS["return_number"])
    totals = _column(columns, *CHANNELS["number_of_returns"])
    if not (numbers.any() and totals.any()):
        raise ValueError("it has no returns, which are 'return_number' and 'number_of_returns'")
    return np.hstack([summaries.returns(values[:, None]) for values in (numbers, totals)])


def _column(columns: Columns, *names: str) -> np.ndarray:
    """The finite values under the first of the names that it has, if any."""
    found = (columns[name] for name in names if name in columns)
    values = np.array(next((one for one in found if one.dtype.kind in "fiu"), []), np.float64)
    return values[np.isfinite(values)]


_OF_COLUMNS: dict[str, Callable[[Columns], np.ndarray]] = {
    "colour": _colour,
    "intensity": _intensity,
    "returns": _returns,
}
