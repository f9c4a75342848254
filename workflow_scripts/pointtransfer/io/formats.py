"""Reading one mesh or point-cloud file."""

import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np

from pointtransfer.core.errors import UserError
from pointtransfer.io import cloud_files, mesh_files
from pointtransfer.io.geometry import Shape
from pointtransfer.io.text_clouds import read_text_cloud

MOST_GIGABYTES = 4  # a file is read whole
READERS: dict[str, Callable[[Path], Shape]] = {
    ".off": mesh_files.read_off,
    ".obj": mesh_files.read_obj,
    ".ply": mesh_files.read_ply,
    ".stl": mesh_files.read_stl,
    ".pcd": cloud_files.read_pcd,
    ".npy": cloud_files.read_npy,
    ".bin": cloud_files.read_kitti,
    **dict.fromkeys((".h5", ".hdf5"), cloud_files.read_hdf5),
    **dict.fromkeys((".las", ".laz"), cloud_files.read_las),
    **dict.fromkeys((".txt", ".xyz", ".pts", ".csv"), read_text_cloud),
}

logger = logging.getLogger(__name__)


def read_points(path: str | Path) -> np.ndarray:
    """A cloud's points or a mesh's vertices, (n, 3) float64, without any non-finite rows.

    Reads OFF, OBJ, PLY, STL, PCD, NPY, HDF5, LAS, LAZ, KITTI's .bin, TXT, XYZ, PTS and CSV.
    """
    try:
        raw = read_shape(Path(path).expanduser())
        xyz = raw.without_non_finite().vertices
    except (OSError, ValueError) as error:
        raise UserError(f"cannot read {path}: {error}") from error
    if dropped := len(raw.vertices) - len(xyz):
        logger.warning("Dropped %d non-finite rows from %s", dropped, path)
    return xyz


def read_shape(path: Path) -> Shape:
    """The file as it stands. If it is damaged, a ValueError gives the cause."""
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise ValueError(f"its extension is none of {', '.join(READERS)}")
    size = path.stat().st_size
    if not size:
        raise ValueError("the file is empty")
    if size > MOST_GIGABYTES * 1e9:
        raise ValueError(f"it is larger than {MOST_GIGABYTES} GB; thin it out, or cut it up")
    return reader(path).checked()
