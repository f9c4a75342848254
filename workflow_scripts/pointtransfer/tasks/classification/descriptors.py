"""Hand-made features of a normalised, upright cloud. Stored models depend on each column."""

import numpy as np

DECILES = np.linspace(0, 1, 11)
SLICES = 6
_TINY = 1e-9


def describe(clouds: np.ndarray) -> np.ndarray:
    """(clouds, points, 3) to (clouds, 89) float32."""
    exact = (cloud.astype(np.float64) for cloud in clouds)
    return np.array([np.hstack([*_whole(one), *_slices(one)]) for one in exact], np.float32)


def _whole(cloud: np.ndarray) -> list[np.ndarray]:
    """Its spread, its extents, and how its points are distributed along and about the vertical."""
    flat = cloud[:, :2]
    variances, axes = np.linalg.eigh(flat.T @ flat / len(flat))
    across, along = np.abs(flat @ axes).T
    radii = np.linalg.norm(flat, axis=1), np.linalg.norm(cloud, axis=1)
    profiles = np.array([cloud[:, 2], _heights(cloud), across, along, *radii])
    deciles = np.quantile(profiles, DECILES, axis=1).T.ravel()
    return [np.sqrt(np.abs(variances)), np.ptp(cloud, axis=0), deciles]


def _slices(cloud: np.ndarray) -> list[np.ndarray]:
    """For each horizontal slice: its share of the points, its spread, and how far off centre."""
    places = (SLICES * _heights(cloud)).astype(int)
    counts = np.bincount(places, minlength=SLICES)
    x, y, squares = (
        np.bincount(places, values, SLICES) / np.maximum(counts, 1)
        for values in (*cloud[:, :2].T, np.square(cloud[:, :2]).sum(1))
    )
    return [counts / len(cloud), np.sqrt(np.abs(squares - x**2 - y**2)), np.hypot(x, y)]


def _heights(cloud: np.ndarray) -> np.ndarray:
    """From 0 to just under 1."""
    return (cloud[:, 2] - cloud[:, 2].min()) / (np.ptp(cloud[:, 2]) + _TINY)
