"""Prepared scenes on disk: an .npy file for each array of points, and manifest.json."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pointtransfer.cells.split_record import SPLITS
from pointtransfer.data.manifests import map_array, reading_manifest
from pointtransfer.io.point_labels import CHANNELS

FORMAT = 3  # 1 had no unlabelled points and no tiles, and 2 had no channels
UNLABELLED = 255
FEWEST_BLOCK_POINTS = 100  # that training takes
# Each array's type, and the shape of one point's entry.
ARRAYS: dict[str, tuple[type, tuple[int, ...]]] = {
    "points": (np.float32, (3,)),
    "colours": (np.uint8, (3,)),
    "labels": (np.uint8, ()),
}


class Cloud(NamedTuple):
    """Some points, with all that was measured of them."""

    points: np.ndarray  # (n, 3)
    colours: np.ndarray  # (n, 3) uint8
    channels: dict[str, np.ndarray]  # each (n,)

    def at(self, rows: np.ndarray | slice) -> "Cloud":
        channels = {name: values[rows] for name, values in self.channels.items()}
        return Cloud(self.points[rows], self.colours[rows], channels)


@dataclass(frozen=True, eq=False)
class Scenes:
    """Every point of every tile. A room of S3DIS is one tile.

    A tile, and each block (a column of it), is a range of rows.
    """

    points: np.ndarray  # (total, 3) float32, in blocks from the tile's minimum; a read-only map
    colours: np.ndarray  # (total, 3) uint8, a read-only map
    labels: np.ndarray  # (total,) uint8, indices into `classes`, or UNLABELLED; a read-only map
    classes: tuple[str, ...]
    names: np.ndarray  # one a tile, such as "Area_5/office_1"
    scenes: np.ndarray  # one a tile: its own name, or that of the scene that it is a tile of
    splits: np.ndarray  # one a tile: "train", "validation" or "test"
    bounds: np.ndarray  # (tiles, 2) int64, the first row and the row after the last
    block_bounds: np.ndarray  # (blocks, 2) int64, likewise
    block_rooms: np.ndarray  # (blocks,) int64, indices into `names`
    dropped_rows: int
    # What else a lidar measured, such as "intensity". Each is (total,) float32, a read-only map.
    channels: dict[str, np.ndarray] = field(default_factory=dict)
    groups: dict[str, str] = field(default_factory=dict)  # of the scenes that are in one

    @classmethod
    def open(cls, folder: str | Path) -> "Scenes":
        fields = _read_fields(Path(folder))
        total = int(fields["bounds"][-1, 1])
        for name, (dtype, entry) in ARRAYS.items():
            fields[name] = map_array(Path(folder) / f"{name}.npy", dtype, (total, *entry))
        fields["channels"] = {
            name: map_array(Path(folder) / f"{name}.npy", np.float32, (total,))
            for name in fields["channels"]
        }
        return cls(**fields)

    def tile(self, number: int) -> Cloud:
        rows = slice(*self.bounds[number])
        return Cloud(self.points, self.colours, self.channels).at(rows)


Rooms = Scenes  # the name that release 0.2.0 documented


def _read_fields(folder: Path) -> dict[str, Any]:
    with reading_manifest(folder, FORMAT) as manifest:
        names, splits, blocks = manifest["names"], manifest["splits"], manifest["block_sizes"]
        if not 0 < len(names) == len(splits) == len(blocks):
            raise ValueError("its lists are empty or differ in length")
        if not set(splits) <= set(SPLITS):
            raise ValueError("a split is unknown")
        return {
            "classes": tuple(manifest["classes"]),
            "names": np.array(names, str),
            "scenes": np.array(manifest.get("scenes", names), str),
            "splits": np.array(splits, str),
            "bounds": _ranges([sum(sizes) for sizes in blocks]),
            "block_bounds": _ranges([size for sizes in blocks for size in sizes]),
            "block_rooms": np.arange(len(names), dtype=np.int64).repeat(list(map(len, blocks))),
            "dropped_rows": sum(dict(manifest["dropped_rows"]).values()),
            "groups": dict(manifest.get("groups", {})),
            "channels": [name for name in CHANNELS if name in manifest.get("channels", ())],
        }


def _ranges(sizes: list[int]) -> np.ndarray:
    if min(sizes) < 1:
        raise ValueError("a tile or block is empty")
    edges = np.cumsum([0, *sizes], dtype=np.int64)
    return np.stack([edges[:-1], edges[1:]], 1)
