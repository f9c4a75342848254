"""A prepared dataset on disk: points.npy, what copies are found by, and manifest.json."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from pointtransfer.data import copies, near_copies
from pointtransfer.data.manifests import map_array, read_columns, reading_manifest

FORMAT = 1
POINTS_FILE = "points.npy"
FINGERPRINTS_FILE = "fingerprints.npy"
SKETCHES_FILE = "sketches.npy"
_TEXT_COLUMNS = ("ids", "first_ids", "checksums")


@dataclass(frozen=True, eq=False)
class Prepared:
    """N normalised clouds of P points, z up. Every array has one row a shape."""

    points: np.ndarray  # (N, P, 3) float32, a read-only memory map
    labels: np.ndarray  # int64, indices into `classes`
    classes: tuple[str, ...]
    ids: np.ndarray
    first_ids: np.ndarray  # before any file was renamed. Results may depend on these alone.
    checksums: np.ndarray  # of the coordinates as read, so equal across datasets
    splits: np.ndarray  # "train", "validation" or "test"
    fingerprints: np.ndarray  # (N, copies.WIDTH), near for copies; NaN if an older version made it
    sketches: np.ndarray | None = None  # (N, near_copies.WIDTH); None if an older version made it
    families: np.ndarray | None = None  # if they join more than exact copies; see `originals`
    published: bool = False  # a benchmark, in which only exact copies count
    measures: Mapping[str, np.ndarray] = field(default_factory=dict)  # (N, columns), by feature
    # (N, P) uint8, if it was prepared with them: indices into the `part_names` of the shape's class
    parts: np.ndarray | None = None
    part_names: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @classmethod
    def open(cls, folder: str | Path) -> "Prepared":
        folder = Path(folder)
        with reading_manifest(folder, FORMAT) as manifest:
            names = (*_TEXT_COLUMNS, *manifest.keys() & {"families"})
            columns = read_columns({"first_ids": manifest["ids"]} | manifest, *names)
            columns["published"] = bool(manifest.get("published"))
            columns["part_names"] = manifest.get("parts", {})
            features = manifest.get("features", ())
        count = len(columns["labels"])
        columns["measures"] = {
            name: map_array(folder / f"{name}.npy", np.float32, (count, -1)) for name in features
        }
        points = map_array(folder / POINTS_FILE, np.float32, (count, -1, 3))
        if columns["part_names"]:
            columns["parts"] = map_array(folder / "parts.npy", np.uint8, points.shape[:2])
        fingerprints = np.full((count, copies.WIDTH), np.nan)
        if (path := folder / FINGERPRINTS_FILE).exists():
            fingerprints[:] = map_array(path, np.float64, fingerprints.shape)
        if (path := folder / SKETCHES_FILE).exists():
            columns["sketches"] = map_array(path, np.float32, (count, near_copies.WIDTH))
        return cls(points=points, fingerprints=fingerprints, **columns)

    @cached_property
    def originals(self) -> np.ndarray:
        """Equal for the copies of one shape, and for the shapes of one group."""
        if self.families is not None:
            return self.families
        return copies.originals(self.checksums, self.fingerprints)
