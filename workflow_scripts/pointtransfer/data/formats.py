"""Reading one mesh or point-cloud file."""

import io
import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tokenize import TokenError

import numpy as np

from pointtransfer.data.text_clouds import parse_text_cloud
from pointtransfer.errors import UserError

# Beyond this many columns, an array of three rows is taken to be transposed.
MOST_COLUMNS = 16

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Shape:
    """Vertices (n, 3) float64, and triangles (m, 3) that index them. A cloud has no triangles."""

    vertices: np.ndarray
    triangles: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.int64))

    def without_non_finite(self) -> "Shape":
        """Drops the rows that hold NaN or infinity, and the triangles that touch them."""
        if len(self.vertices) and np.isfinite(self.vertices).all():
            return self
        finite = np.isfinite(self.vertices).all(axis=1)
        if not finite.any():
            raise ValueError("it holds no finite points")
        triangles = self.triangles[finite[self.triangles].all(axis=1)]
        if len(self.triangles) and not len(triangles):
            raise ValueError("every face has a vertex that is not finite")
        return Shape(self.vertices[finite], (np.cumsum(finite) - 1)[triangles])


def read_points(path: str | Path) -> np.ndarray:
    """A cloud's points or a mesh's vertices, (n, 3) float64, without any non-finite rows.

    Reads OFF, OBJ, PLY, STL, NPY and text (TXT, XYZ, PTS, CSV).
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
    content = path.read_bytes()
    if not content:
        raise ValueError("the file is empty")
    shape = reader(content)
    count = len(shape.vertices)
    if ((shape.triangles < 0) | (shape.triangles >= count)).any():
        raise ValueError(f"a face index is out of range for its {count} vertices")
    return shape


def cloud_from_array(array: np.ndarray) -> Shape:
    """A cloud from the first three columns."""
    if array.dtype.kind not in "fiu":
        raise ValueError(f"it holds {array.dtype}, not plain numbers")
    if array.ndim != 2 or array.shape[1] < 3:
        raise ValueError(f"its shape is {array.shape}, not (points, 3 or more columns)")
    if len(array) == 3 and array.shape[1] > MOST_COLUMNS:
        raise ValueError(f"its shape is {array.shape}; transpose it so that a row is a point")
    return Shape(np.array(array[:, :3], dtype=np.float64))


def _decode(content: bytes) -> str:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", errors="replace").read()


def _coordinates(rows: Sequence[str]) -> np.ndarray:
    return np.loadtxt(rows, usecols=(0, 1, 2), ndmin=2) if rows else np.empty((0, 3))


def _triangulate(polygons: Sequence[Sequence[int]]) -> np.ndarray:
    fans = [(p[0], p[i], p[i + 1]) for p in polygons for i in range(1, len(p) - 1)]
    # An index too large for int64 is out of range all the same.
    return np.array(fans, dtype=np.float64).clip(-1, 2**62).astype(np.int64).reshape(-1, 3)


def _read_off(content: bytes) -> Shape:
    # trimesh accepts an OFF file that has lost its last faces.
    text = re.sub(r"#.*", "", _decode(content))
    header = re.match(r"\s*(?:ST)?C?N?OFF\s*(\d+)[ \t]+(\d+).*", text)
    if header is None:
        raise ValueError("it does not begin with OFF and the counts of vertices and faces")
    vertex_count, face_count = map(int, header.groups())
    rows = list(filter(str.strip, text[header.end() :].splitlines()))
    if len(rows) < vertex_count + face_count:
        raise ValueError(f"it is truncated: {len(rows)} of {vertex_count + face_count} rows")
    vertices = _coordinates(rows[:vertex_count])
    faces = rows[vertex_count : vertex_count + face_count]
    if faces and all(row.startswith("3 ") for row in faces):
        return Shape(vertices, np.loadtxt(faces, np.int64, usecols=(1, 2, 3), ndmin=2))
    return Shape(vertices, _triangulate([_counted_polygon(row) for row in faces]))


def _counted_polygon(row: str) -> list[int]:
    count, *corners = row.split()
    if len(corners) < int(count):
        raise ValueError(f"the face '{row}' is truncated")
    return [int(corner) for corner in corners[: int(count)]]


def _read_obj(content: bytes) -> Shape:
    # Imported here because a survey cannot spare the time that numba takes to load.
    from pointtransfer.data.obj_scanner import scan_obj

    # trimesh repeats vertices for each material and normal, and misreads relative indices.
    rows, triangles = scan_obj(re.sub(r"#.*", "", _decode(content)).replace("\\\n", " "))
    return Shape(_coordinates(rows), triangles)


def _load_with_trimesh(content: bytes, kind: str) -> dict:
    # Imported here because it takes most of a second, which a survey cannot spare.
    from trimesh.exchange.load import mesh_loaders

    try:
        return mesh_loaders[kind](io.BytesIO(content), skip_materials=True, fix_texture=False)
    except Exception as error:  # trimesh has no error type of its own
        raise ValueError(f"it is truncated, or is not {kind.upper()} ({error})") from error


def _read_ply(content: bytes) -> Shape:
    header, _, body = content.partition(b"end_header")
    if b"format ascii" in header:
        _check_ascii_ply_length(header, body)
    loaded = _load_with_trimesh(content, "ply")
    vertices = np.array(loaded.get("vertices", np.empty((0, 3))), dtype=np.float64)
    faces = np.asarray(loaded.get("faces", []))
    return Shape(vertices, _triangulate(faces.tolist()))


def _check_ascii_ply_length(header: bytes, body: bytes) -> None:
    # trimesh checks the length of binary files only.
    elements = re.findall(rb"^element\s+(\S+)\s+([1-9]\d*)", header, re.MULTILINE)
    promised = sum(int(count) for _, count in elements)
    rows = body.strip().splitlines()
    if len(rows) < promised:
        raise ValueError(f"it is truncated: {len(rows)} of {promised} rows")
    if elements and elements[-1][0] == b"face":
        _counted_polygon(_decode(rows[promised - 1]))


def _read_stl(content: bytes) -> Shape:
    loaded = _load_with_trimesh(content, "stl")
    solids = loaded.get("geometry", {"only": loaded}).values()
    if not solids:
        raise ValueError("it is truncated, or holds no triangles")
    corners = np.concatenate([solid["vertices"] for solid in solids], dtype=np.float64)
    # STL writes a vertex once for each triangle that meets there.
    vertices, index = np.unique(corners, axis=0, return_inverse=True)
    return Shape(vertices, index.reshape(-1, 3))


def _read_npy(content: bytes) -> Shape:
    try:
        array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except (ValueError, TokenError) as error:
        raise ValueError(f"it is truncated, or is not NPY ({error})") from error
    return cloud_from_array(array)


def _read_text(content: bytes) -> Shape:
    return Shape(parse_text_cloud(_decode(content)))


READERS: dict[str, Callable[[bytes], Shape]] = {
    ".off": _read_off,
    ".obj": _read_obj,
    ".ply": _read_ply,
    ".stl": _read_stl,
    ".npy": _read_npy,
    **dict.fromkeys((".txt", ".xyz", ".pts", ".csv"), _read_text),
}
