"""A prepared dataset on disk: points.npy, fingerprints.npy and manifest.json."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tokenize import TokenError

import numpy as np

from pointtransfer.data import copies
from pointtransfer.data.manifests import damaged, reading_manifest
from pointtransfer.data.splits import SPLITS

FORMAT = 1
POINTS_FILE = "points.npy"
FINGERPRINTS_FILE = "fingerprints.npy"
COLUMNS: dict[str, type] = {"labels": np.int64, "ids": str, "checksums": str, "splits": str}


@dataclass(frozen=True, eq=False)
class Prepared:
    """N normalised clouds of P points, z up. Every array has one row a shape."""

    points: np.ndarray  # (N, P, 3) float32, a read-only memory map
    labels: np.ndarray  # int64, indices into `classes`
    classes: tuple[str, ...]
    ids: np.ndarray
    checksums: np.ndarray  # of the coordinates as read, so equal across datasets
    splits: np.ndarray  # "train", "validation" or "test"
    fingerprints: np.ndarray  # (N, copies.WIDTH), near for copies; NaN if an older version made it

    @classmethod
    def open(cls, folder: str | Path) -> "Prepared":
        classes, columns = _read_fields(Path(folder))
        points = _map_points(Path(folder) / POINTS_FILE, len(columns["labels"]))
        fingerprints = _read_fingerprints(Path(folder) / FINGERPRINTS_FILE, len(points))
        return cls(points=points, classes=classes, fingerprints=fingerprints, **columns)

    @cached_property
    def originals(self) -> np.ndarray:
        """Equal for the copies of one shape."""
        return copies.originals(self.checksums, self.fingerprints)


def _read_fields(folder: Path) -> tuple[tuple[str, ...], dict[str, np.ndarray]]:
    with reading_manifest(folder, FORMAT) as manifest:
        classes = tuple(manifest["classes"])
        columns: dict[str, np.ndarray] = {
            name: np.array(manifest[name], dtype) for name, dtype in COLUMNS.items()
        }
        if len({len(column) for column in columns.values()}) > 1:
            raise ValueError("its lists differ in length")
        if not np.isin(columns["labels"], range(len(classes))).all():
            raise ValueError("a label is out of range")
        if not np.isin(columns["splits"], SPLITS).all():
            raise ValueError("a split is unknown")
    return classes, columns


def _read_fingerprints(path: Path, count: int) -> np.ndarray:
    if not path.exists():
        return np.full((count, copies.WIDTH), np.nan)
    try:
        return np.load(path).reshape(count, copies.WIDTH)
    except (OSError, ValueError, EOFError, TokenError) as error:
        raise damaged(path, error) from error


def _map_points(path: Path, count: int) -> np.ndarray:
    try:
        points = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError, TokenError) as error:
        raise damaged(path, error) from error
    if points.ndim != 3 or points.shape[::2] != (count, 3) or points.dtype != np.float32:
        raise damaged(path, f"{points.shape} {points.dtype}, not ({count}, points, 3) float32")
    return points
