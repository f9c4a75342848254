"""A few numbers about a shape's points. Stored models depend on each column.

Each function takes float64 arrays of NumPy or of PyTorch. So preparing data need not wait for
PyTorch, and an exported model holds the same arithmetic.
"""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

Array = Any  # of either library

QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
_THINNEST = 1e-3  # of the radius, so that a flat shape's thickness has a logarithm


def library_of(values: Array) -> Any:
    return np if isinstance(values, np.ndarray) else import_module("torch")


def size(xyz: Array) -> Array:
    """Of centred, upright (points, 3): logarithms of the radius, mean radius, width, length,
    height and spread in height."""
    xp, radii, heights = library_of(xyz), lengths(xyz), xyz[:, 2]
    sides = map(extent, (*along_principal_axes(xyz), heights))
    found = xp.stack([radii.max(), magnitude(radii), *sides, magnitude(heights)])
    return xp.log(xp.maximum(found, _THINNEST * radii.max()))


def colour(rgb: Array) -> Array:
    """Of (points, 3) from 0 to 255: the distribution of each, then of each one's share."""
    xp, shares = library_of(rgb), rgb / rgb.sum(1)[:, None].clip(min=1)
    return _distribution(xp.concatenate([rgb.T / 255, shares.T])).reshape(-1)


def intensity(values: Array) -> Array:
    """Of (points,): the logarithm of their magnitude, and their distribution."""
    xp = library_of(values)
    return xp.concatenate([xp.log(magnitude(values))[None], _distribution(values[None])[0]])


def returns(counts: Array) -> Array:
    """Of (points, 2), a return's number and its pulse's total: the shares above 1 and above 2."""
    xp = library_of(counts)
    return xp.asarray(xp.stack([counts > 1, counts > 2], -1), dtype=xp.float64).mean(0).reshape(-1)


def along_principal_axes(xyz: Array) -> tuple[Array, Array]:
    """Of centred (..., points, 3): each one's place across, and along, the longest level axis."""
    xp, x, y = library_of(xyz), xyz[..., 0], xyz[..., 1]
    # The eigenvectors of a 2 × 2 matrix, written out since ONNX has no solver.
    gap, cross = (x * x - y * y).mean(-1)[..., None], (2 * x * y).mean(-1)[..., None]
    larger = abs(gap) + xp.sqrt(gap * gap + cross * cross)
    larger = xp.where(larger > 0, larger, xp.ones_like(larger))
    u, v = xp.where(gap > 0, larger, cross), xp.where(gap > 0, cross, larger)
    norm = xp.sqrt(u * u + v * v)
    return (v * x - u * y) / norm, (u * x + v * y) / norm


def lengths(vectors: Array) -> Array:
    """This and the next three reduce the last axis."""
    return library_of(vectors).sqrt((vectors * vectors).sum(-1))


def magnitude(values: Array) -> Array:
    return library_of(values).sqrt((values * values).mean(-1))


def extent(values: Array) -> Array:
    xp = library_of(values)
    return xp.amax(values, -1) - xp.amin(values, -1)


def quantiles(values: Array, shares: Sequence[float]) -> Array:
    """(..., shares), interpolated linearly."""
    xp = library_of(values)
    ordered = np.sort(values) if xp is np else values.sort().values
    places = xp.asarray(shares, dtype=xp.float64, device=values.device) * (values.shape[-1] - 1)
    below = xp.asarray(places, dtype=xp.int64)
    low, high = ordered[..., below], ordered[..., below + (places > below)]
    return low + (places - below) * (high - low)


def _distribution(rows: Array) -> Array:
    """(rows, 7): each one's mean, deviation and quantiles."""
    mean = rows.mean(1)[:, None]
    columns = [mean, magnitude(rows - mean)[:, None], quantiles(rows, QUANTILES)]
    return library_of(rows).concatenate(columns, 1)
