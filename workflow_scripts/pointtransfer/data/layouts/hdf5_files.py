"""HDF5 files that hold `data` (N, P, 3), `label` (N,) or (N, 1), and perhaps `id` (N,).

Each point's part may be in `pid` or `seg`, (N, P).
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.layouts._listing import SPLIT_NAMES, Block
from pointtransfer.io.array_files import open_hdf5, stored
from pointtransfer.io.columns import Names
from pointtransfer.io.geometry import Columns, Shape, cloud_from_array
from pointtransfer.io.text import some

ROWS_AT_ONCE = 128
PART_ARRAYS = ("pid", "seg")


def split_files(folder: Folder, prefix: str = "") -> dict[Path, str]:
    """The files named <prefix><split>*.h5, each with its split."""
    pattern = re.compile(rf"{prefix}(train|val|test).*\.(h5|hdf5)", re.IGNORECASE)
    matches = filter(None, map(pattern.fullmatch, folder.files))
    return {folder.path / match[0]: SPLIT_NAMES[match[1].lower()] for match in matches}


@dataclass(frozen=True)
class LabelledFile:
    """A file whose own `label` gives each row's class."""

    path: Path
    split: str
    class_of_label: Mapping[int, str]
    columns: Names = None

    def blocks(self) -> list[Block]:
        labels = read_labels(self.path)
        if stray := set(labels) - self.class_of_label.keys():
            count = len(self.class_of_label)
            raise ValueError(f"labels out of range for {count} classes: {some(stray)}")
        names = [self.class_of_label[label] for label in labels]
        ids = _read_ids(self.path) or [f"{self.path.name}:{row}" for row in range(len(labels))]
        return row_blocks(self.path, self.split, ids, names, self.columns)


@dataclass(frozen=True)
class UnlabelledFile:
    path: Path
    columns: Names = None

    def blocks(self) -> list[Block]:
        with open_hdf5(self.path) as file:
            rows = range(len(_dataset(file, "data")))
        ids = _read_ids(self.path) or [f"{self.path.name}:{row}" for row in rows]
        return row_blocks(self.path, "train", ids, [""] * len(rows), self.columns)


def row_blocks(
    path: Path, split: str, ids: Sequence[str], names: Sequence[str], columns: Names = None
) -> list[Block]:
    with open_hdf5(path) as file:
        shape = _dataset(file, "data").shape
    if len(shape) != 3 or not shape[0]:
        raise ValueError(f"'data' has shape {shape}, not (shapes, points, 3)")
    if not shape[0] == len(names) == len(ids):
        raise ValueError(f"it has {shape[0]} shapes, {len(names)} labels and {len(ids)} ids")
    spans = [slice(start, start + ROWS_AT_ONCE) for start in range(0, shape[0], ROWS_AT_ONCE)]
    return [
        Block(path, split, ids[s], names[s], partial(_read_rows, path, s, columns)) for s in spans
    ]


def read_labels(path: Path) -> list[int]:
    with open_hdf5(path) as file:
        labels = np.ravel(_dataset(file, "label"))
    if labels.dtype.kind not in "fiu" or (labels % 1 != 0).any():
        raise ValueError("'label' does not hold whole numbers")
    return labels.astype(np.int64).tolist()


def _read_ids(path: Path) -> list[str]:
    with open_hdf5(path) as file:
        ids = np.ravel(_dataset(file, "id") if "id" in file else []).tolist()
    return [i.decode(errors="replace") if isinstance(i, bytes) else str(i) for i in ids]


def _read_rows(path: Path, rows: slice, columns: Names) -> list[Shape]:
    with open_hdf5(path) as file:
        clouds = file["data"][rows]
        has_parts = any(key in file for key in PART_ARRAYS)
    shapes = [cloud_from_array(cloud, columns).marking_missed_returns() for cloud in clouds]
    if not has_parts:
        return shapes
    parts = cache(partial(_read_parts, path, rows))  # a classifier never needs them

    def with_parts(row: int, own: Callable[[], Columns]) -> Columns:
        return {**own(), "label": parts()[row].ravel()}

    return [replace(s, columns=partial(with_parts, n, s.columns)) for n, s in enumerate(shapes)]


def _read_parts(path: Path, rows: slice) -> np.ndarray:
    with open_hdf5(path) as file:
        key = next(key for key in PART_ARRAYS if key in file)
        if (shape := _dataset(file, key).shape)[:2] != file["data"].shape[:2]:
            raise ValueError(f"'{key}' has shape {shape}, not {file['data'].shape[:2]}")
        return file[key][rows]


def _dataset(file: Any, key: str) -> Any:
    if not hasattr(file.get(key), "shape"):
        raise ValueError(f"it has no array '{key}', only: {some(file)}")
    return stored(file[key])
