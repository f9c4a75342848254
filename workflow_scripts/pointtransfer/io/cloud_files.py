"""PCD, LAS, NPY, HDF5 and KITTI's .bin. Each library is imported when a file needs it."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from pointtransfer.io.geometry import Shape, cloud_from_array, cloud_from_columns

HDF5_NAMES = ("data", "points", "xyz", "pos", "coords", "vertices")


def read_pcd(path: Path) -> Shape:
    from pypcd4 import MetaData, PointCloud

    content = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    end = re.search(rb"[\r\n]\s*DATA\s+(\w+)[ \t]*(\r\n|\n|\r)", content)
    if not end:
        raise ValueError("it is truncated, or is not PCD: it has no 'DATA' line")
    lines = map(str.strip, content[: end.end()].decode(errors="replace").splitlines())
    # pypcd4 insists on version 0.7, although 0.6 only lacks a viewpoint.
    header = [line for line in lines if not line.startswith(("#", "VERSION"))]
    body = content[end.end() :]
    try:
        about = MetaData.parse_header(header)
        if end[1] == b"ascii":
            columns = _ascii_pcd(body, about.build_dtype())
        else:
            rows = PointCloud.from_fileobj(io.BytesIO("\n".join([*header, ""]).encode() + body))  # type: ignore[arg-type]
            columns = {name: rows.pc_data[name] for name in rows.pc_data.dtype.names or ()}
    except Exception as error:  # pypcd4 has no error type of its own
        cause = " ".join(str(error).split())[:160]
        raise ValueError(f"it is truncated, or is not PCD ({cause})") from error
    for name in columns.keys() & {"rgb", "rgba"}:
        packed = np.ascontiguousarray(columns.pop(name)).view(np.uint32)
        columns |= {"red": packed >> 16 & 255, "green": packed >> 8 & 255, "blue": packed & 255}
    return _complete(cloud_from_columns(columns), about.points)


def _ascii_pcd(body: bytes, declared: np.dtype) -> dict[str, np.ndarray]:
    """pypcd4 would round map coordinates to the declared float32, and fail on a trailing space."""
    names = declared.names or ()
    table = np.loadtxt(body.splitlines(), ndmin=2) if body.strip() else np.empty((0, len(names)))
    columns = dict(zip(names, table.T, strict=True))
    for name in columns.keys() & {"rgb", "rgba"}:
        is_whole = (columns[name] % 1 == 0).all()  # PCL prints the packed bytes either way
        columns[name] = columns[name].astype(np.uint32 if is_whole else np.float32)
    return columns


def read_las(path: Path) -> Shape:
    import laspy

    try:
        # The parallel decompressor's threads would not survive a fork.
        with laspy.open(path, laz_backend=laspy.LazBackend.Lazrs) as file:
            promised, las = file.header.point_count, file.read()
    except OSError:
        raise
    except Exception as error:  # laspy, lazrs and NumPy each raise their own
        raise ValueError(f"it is truncated, or is not LAS ({error})") from error
    names = [name for name in las.point_format.dimension_names if name not in ("X", "Y", "Z")]
    cloud = Shape(las.xyz, columns=lambda: {name.lower(): np.array(las[name]) for name in names})
    return _complete(cloud, promised)


def _complete(cloud: Shape, promised: int) -> Shape:
    if len(cloud.vertices) < promised:
        raise ValueError(f"it is truncated: {len(cloud.vertices)} of {promised} points")
    return cloud


def read_npy(path: Path) -> Shape:
    try:
        with path.open("rb") as file:
            array = np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, TokenError) as error:
        raise ValueError(f"it is truncated, or is not NPY ({error})") from error
    return cloud_from_array(array)


def read_kitti(path: Path) -> Shape:
    """Rows of x, y, z and reflectance. nuScenes adds the ring, in files named *.pcd.bin."""
    width = 5 if path.name.lower().endswith(".pcd.bin") else 4
    expected = f"rows of {width} float32 values: x, y, z and reflectance"
    if path.stat().st_size % (4 * width):
        raise ValueError(f"it is truncated, or is not {expected}")
    rows = np.fromfile(path, "<f4").reshape(-1, width)
    # There is no header. With rows of another width, coordinates turn up among the reflectances.
    if (rows[:, 3] < 0).any():
        raise ValueError(f"it has negative reflectances, so it is not {expected}")
    return Shape(rows[:, :3].astype(np.float64))


def read_hdf5(path: Path) -> Shape:
    """The cloud is an array with a usual name, the only table, or the arrays x, y and z."""
    with open_hdf5(path) as file:
        paths: list[str] = []
        file.visit(paths.append)
        arrays = {p.lower(): file[p] for p in paths if getattr(file[p], "shape", None)}
        name_of = {p: p.rpartition("/")[2] for p in arrays}
        found = [p for p in arrays if name_of[p] in HDF5_NAMES]
        if not found and sorted(n for n in name_of.values() if n in ("x", "y", "z")) == [*"xyz"]:
            return cloud_from_columns({name_of[p]: array for p, array in arrays.items()})
        found = found or [p for p, array in arrays.items() if array.ndim > 1 or array.dtype.names]
        if len(found) != 1:
            held = ", ".join(list(arrays)[:10]) or "nothing"
            raise ValueError(f"it needs one array called 'data' or 'points', and holds: {held}")
        points = arrays.pop(found[0])
        if points.ndim == 3 and len(points) != 1:
            raise ValueError(
                f"it holds {len(points)} shapes, not one; give the file itself as a dataset's path"
            )
        cloud = cloud_from_array(points[0] if points.ndim == 3 else points[:])
        count, columns = len(cloud.vertices), dict(cloud.columns())
        for p, array in arrays.items():
            if array.size == count:
                columns[name_of[p]] = np.ravel(array)
            elif array.size == 3 * count and re.fullmatch("rgb|colou?rs?", name_of[p]):
                columns |= zip("rgb", np.reshape(array, (count, 3)).T, strict=True)
        return Shape(cloud.vertices, columns=lambda: columns)


@contextmanager
def open_hdf5(path: Path) -> Iterator[Any]:
    import h5py

    try:
        # Shared cluster file systems often refuse locks, and a reader needs none.
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except (OSError, KeyError, RuntimeError) as error:
        raise ValueError(f"it is truncated, or is not HDF5 ({error})") from error
