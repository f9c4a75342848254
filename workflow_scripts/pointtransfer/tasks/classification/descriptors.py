"""Hand-made features of a normalised, upright cloud. Stored models depend on each column."""

from pointtransfer.data.summaries import (
    Array,
    along_principal_axes,
    extent,
    lengths,
    library_of,
    magnitude,
    quantiles,
)

DECILES = tuple(tenths / 10 for tenths in range(11))
SLICES = 6
_TINY = 1e-9


def describe(clouds: Array) -> Array:
    """(clouds, points, 3) to (clouds, 89) float32, in NumPy or in PyTorch."""
    xp = library_of(clouds)
    exact = xp.asarray(clouds, dtype=xp.float64)
    z = exact[..., 2]
    heights = (z - xp.amin(z, 1)[:, None]) / (extent(z)[:, None] + _TINY)  # from 0 to just under 1
    columns = xp.concatenate([*_whole(exact, heights), *_slices(exact, heights)], 1)
    return xp.asarray(columns, dtype=xp.float32)


def _whole(clouds: Array, heights: Array) -> list[Array]:
    """Its spread, its extents, and how its points are distributed along and about the vertical."""
    xp, radii = library_of(clouds), (lengths(clouds[..., :2]), lengths(clouds))
    sideways = map(abs, along_principal_axes(clouds))
    profiles = xp.stack([clouds[..., 2], heights, *sideways, *radii], 1)
    deciles = quantiles(profiles, DECILES).reshape(len(clouds), -1)
    return [magnitude(profiles[:, 2:4]), extent(clouds.mT), deciles]


def _slices(clouds: Array, heights: Array) -> list[Array]:
    """For each horizontal slice: its share of the points, its spread, and how far off centre."""
    xp, flat = library_of(clouds), clouds[..., :2]
    places = xp.asarray(SLICES * heights, dtype=xp.int64)[:, None]
    inside = xp.asarray(
        places == xp.arange(SLICES, device=clouds.device)[:, None], dtype=xp.float64
    )
    weights = inside / inside.sum(2)[..., None].clip(min=1)
    centres = weights @ flat
    variances = (weights @ (flat * flat) - centres * centres).sum(2)
    return [inside.mean(2), xp.sqrt(abs(variances)), lengths(centres)]
