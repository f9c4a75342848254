"""Reading one mesh or point-cloud file."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from pointtransfer.core.errors import UserError
from pointtransfer.io import array_files, mesh_files, scanner_files
from pointtransfer.io.columns import Names
from pointtransfer.io.geometry import Shape
from pointtransfer.io.las import read_las
from pointtransfer.io.limits import require_small
from pointtransfer.io.pcd import read_pcd
from pointtransfer.io.raw_rows import read_bin
from pointtransfer.io.text_clouds import read_text_cloud

# These formats may leave a row's fields unnamed, so their readers take `columns`.
_ROW_READERS: dict[str, Callable[[Path, Names], Shape]] = {
    ".npy": array_files.read_npy,
    ".npz": array_files.read_npz,
    ".bin": read_bin,
    **dict.fromkeys((".h5", ".hdf5"), array_files.read_hdf5),
    **dict.fromkeys((".txt", ".xyz", ".pts", ".csv", ".asc"), read_text_cloud),
}
READERS: dict[str, Callable[..., Shape]] = {
    ".off": mesh_files.read_off,
    ".obj": mesh_files.read_obj,
    ".ply": mesh_files.read_ply,
    ".stl": mesh_files.read_stl,
    ".pcd": read_pcd,
    **dict.fromkeys((".las", ".laz"), read_las),
    ".e57": scanner_files.read_e57,
    ".ptx": scanner_files.read_ptx,
    **_ROW_READERS,
}

logger = logging.getLogger(__name__)


def read_points(path: str | Path, columns: Names = None) -> np.ndarray:
    """A cloud's points or a mesh's vertices, (n, 3) float64, in the file's own units.

    Reads OFF, OBJ, PLY, STL, PCD, LAS, LAZ, E57, PTX, NPY, NPZ, HDF5, .bin, and text as TXT, XYZ,
    PTS, CSV or ASC. Rows that are not finite, and the zeros of missed returns, are dropped.
    `columns` names the fields of a row of text, an array or a .bin: ["time", "x", "y", "z"].
    """
    try:
        raw = read_shape(Path(path).expanduser(), columns)
        xyz = raw.without_non_finite().vertices
    except (OSError, ValueError) as error:
        raise UserError(f"cannot read {path}: {error}") from error
    if dropped := len(raw.vertices) - len(xyz):
        logger.warning("Dropped %d non-finite rows or missed returns from %s", dropped, path)
    return xyz


def read_shape(path: Path, columns: Names = None) -> Shape:
    """Every row of the file, with NaN for missed returns. A ValueError says what is wrong."""
    suffix = path.suffix.lower()
    if suffix not in READERS:
        raise ValueError(f"its extension is none of {', '.join(READERS)}")
    size = path.stat().st_size
    if not size:
        raise ValueError("the file is empty")
    require_small(size)
    with reading(suffix):
        shape = READERS[suffix](path, columns) if suffix in _ROW_READERS else READERS[suffix](path)
    return shape.checked().marking_missed_returns()


@contextmanager
def reading(suffix: str) -> Iterator[None]:
    """Whatever a library raises on a damaged file becomes a ValueError."""
    try:
        yield
    except (OSError, ValueError, MemoryError, ImportError):
        raise
    except BaseException as error:
        # A library in Rust panics with a class that cannot be imported, and is no Exception.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise ValueError(f"the reader of {suffix} files failed on it ({error!r})") from error
