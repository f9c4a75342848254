"""NPY, NPZ and HDF5."""

import math
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np

from pointtransfer.io.columns import Names
from pointtransfer.io.geometry import Shape, cloud_from_array, cloud_from_columns
from pointtransfer.io.limits import require_plausible, require_small
from pointtransfer.io.text import some

CLOUD_NAMES = ("data", "points", "xyz", "pos", "coords", "vertices")
RARER_CLOUD_NAMES = ("coord", "positions", "pc", "cloud", "pointcloud", "point_cloud")


def read_npy(path: Path, columns: Names = None) -> Shape:
    with path.open("rb") as file:
        array = _read_array(file, path.stat().st_size)
    if array is None:
        raise ValueError("it holds Python objects, not plain numbers")
    return cloud_from_array(array, columns)


def read_npz(path: Path, columns: Names = None) -> Shape:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [info for info in archive.infolist() if info.filename.endswith(".npy")]
            size = sum(info.file_size for info in members)
            require_plausible(size, path.stat().st_size)
            require_small(size)
            arrays = {m.filename[:-4]: _read_array(archive.open(m), m.file_size) for m in members}
    except zipfile.BadZipFile as error:
        raise ValueError(f"it is truncated, or is not NPZ ({error})") from error
    return _cloud_among(arrays, columns)


def _read_array(file: IO[bytes], size: int) -> np.ndarray | None:
    """None for pickled objects, since loading those can run code."""
    npy = np.lib.format
    try:
        is_first = npy.read_magic(file) == (1, 0)
        shape, _, kind = (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(
            file
        )
    except (ValueError, TokenError) as error:
        raise ValueError(f"it is not NPY, or its header is damaged ({error})") from error
    if kind.hasobject:
        return None
    if math.prod(shape) * max(kind.itemsize, 1) > size - file.tell():
        raise ValueError(f"it is truncated: {size} bytes cannot hold an array of shape {shape}")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def read_hdf5(path: Path, columns: Names = None) -> Shape:
    with open_hdf5(path) as file:
        paths: list[str] = []
        file.visit(paths.append)
        return _cloud_among({name: file[name] for name in paths}, columns)


def _cloud_among(named: Mapping[str, Any], columns: Names) -> Shape:
    """The cloud is an array with a usual name, the only table, or the arrays x, y and z."""
    arrays = {p.lower(): array for p, array in named.items() if getattr(array, "shape", None)}
    name_of = {p: p.rpartition("/")[2] for p in arrays}
    found = [p for p in arrays if name_of[p] in CLOUD_NAMES]
    if not found and sorted(n for n in name_of.values() if n in ("x", "y", "z")) == [*"xyz"]:
        return cloud_from_columns({name_of[p]: _loaded(array) for p, array in arrays.items()})
    tables = [p for p, array in arrays.items() if array.ndim > 1 or array.dtype.names]
    found = found or [p for p in tables if name_of[p] in RARER_CLOUD_NAMES] or tables
    if len(found) != 1:
        held = some(arrays) or "nothing"
        raise ValueError(f"it needs one array called 'data' or 'points', and holds: {held}")
    points = arrays.pop(found[0])
    if points.ndim == 3 and len(points) != 1:
        raise ValueError(
            f"it holds {len(points)} shapes, not one; "
            "a file of many shapes must be HDF5, and be given as the dataset's path"
        )
    cloud = cloud_from_array(_loaded(points)[0] if points.ndim == 3 else _loaded(points), columns)
    count, others = len(cloud.vertices), dict(cloud.columns())
    for p, array in arrays.items():
        if array.size == count:
            others[name_of[p]] = np.ravel(array)
        elif array.size == 3 * count and re.fullmatch("rgb|colou?rs?", name_of[p]):
            others |= zip("rgb", np.reshape(array, (count, 3)).T, strict=True)
    return Shape(cloud.vertices, columns=lambda: others)


def _loaded(array: Any) -> np.ndarray:
    if not isinstance(array, np.ndarray):
        require_small(stored(array).nbytes)
    return array[:]


def stored(array: Any) -> Any:
    """The HDF5 array, unless its file is too small for it. HDF5 would invent the rest."""
    if not (array.is_virtual or array.external):
        require_plausible(array.nbytes, array.file.id.get_filesize())
    return array


@contextmanager
def open_hdf5(path: Path) -> Iterator[Any]:
    import h5py

    try:
        # Shared cluster file systems often refuse locks, and a reader needs none.
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except (OSError, KeyError, RuntimeError) as error:
        raise ValueError(f"it is truncated, or is not HDF5 ({error})") from error
