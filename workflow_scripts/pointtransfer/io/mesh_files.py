"""OFF, OBJ, PLY and STL."""

import io
import re
import struct
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pointtransfer.io.geometry import Shape, cloud_from_columns, triangulate
from pointtransfer.io.text_clouds import read_text

# PLY's two names for each type, with struct's letter for it.
_PLY_TYPES = {
    **{b"char": "b", b"uchar": "B", b"short": "h", b"ushort": "H", b"int": "i", b"uint": "I"},
    **{b"int8": "b", b"uint8": "B", b"int16": "h", b"uint16": "H", b"int32": "i", b"uint32": "I"},
    **{b"float": "f", b"double": "d", b"float32": "f", b"float64": "d"},
}


def read_off(path: Path) -> Shape:
    # trimesh accepts an OFF file that has lost its last faces.
    text = re.sub(r"#.*", "", read_text(path))
    header = re.match(r"\s*(?:ST)?C?N?OFF\s*(\d+)[ \t]+(\d+).*", text)
    if header is None:
        raise ValueError("it does not begin with OFF and the counts of vertices and faces")
    vertex_count, face_count = map(int, header.groups())
    rows = list(filter(str.strip, text[header.end() :].splitlines()))
    if len(rows) < vertex_count + face_count:
        raise ValueError(f"it is truncated: {len(rows)} of {vertex_count + face_count} rows")
    return Shape(_coordinates(rows[:vertex_count]), _faces(rows[vertex_count:][:face_count]))


def read_obj(path: Path) -> Shape:
    # Imported here because a survey cannot spare the time that numba takes to load.
    from pointtransfer.io.obj_scanner import scan_obj

    # trimesh repeats vertices for each material and normal, and misreads relative indices.
    rows, triangles = scan_obj(re.sub(r"#.*", "", read_text(path)).replace("\\\n", " "))
    return Shape(_coordinates(rows), triangles)


def read_stl(path: Path) -> Shape:
    content = path.read_bytes()
    if b"\0" not in content:  # text, in which trimesh knows no line end but LF
        content = content.replace(b"\r", b"\n")
    loaded = _load_with_trimesh(content, "stl")
    solids = loaded.get("geometry", {"only": loaded}).values()
    if not solids:
        raise ValueError("it is truncated, or holds no triangles")
    corners = np.concatenate([solid["vertices"] for solid in solids], dtype=np.float64)
    # STL writes a vertex once for each triangle that meets there.
    vertices, index = np.unique(corners, axis=0, return_inverse=True)
    return Shape(vertices, index.reshape(-1, 3))


def read_ply(path: Path) -> Shape:
    content = path.read_bytes()
    end = re.search(rb"end_header[ \t]*(\r\n|\n|\r)", content)
    if not end:
        raise ValueError("it is truncated, or is not PLY: it has no 'end_header' line")
    # trimesh stumbles on blank lines, and on comments that come early or are not UTF-8.
    lines = filter(None, map(bytes.strip, content[: end.end()].splitlines()))
    header = b"".join(x + b"\n" for x in lines if not x.startswith((b"comment", b"obj_info")))
    read = _ascii_ply if b"format ascii" in header else _binary_ply
    return read(header, content[end.end() :])


def _ascii_ply(header: bytes, body: bytes) -> Shape:
    elements = re.findall(rb"element\s+(\S+)\s+([1-9]\d*)\n((?:property.*\n)*)", header)
    promised = sum(int(count) for _, count, _ in elements)
    rows = list(filter(bytes.strip, body.splitlines()))
    # trimesh checks the length of binary files only.
    if len(rows) < promised:
        raise ValueError(f"it is truncated: {len(rows)} of {promised} rows")
    if elements and elements[-1][0] == b"face":
        _counted_polygon(rows[promised - 1].decode())
    if [name for name, _, _ in elements] == [b"vertex"] and b"property list" not in elements[0][2]:
        # trimesh takes a call for each row, which is slow for the millions in a scan.
        names = [line.split()[-1].decode() for line in elements[0][2].splitlines()]
        table = np.loadtxt(rows[:promised], usecols=range(len(names)), ndmin=2)
        return cloud_from_columns(dict(zip(names, table.T, strict=True)))
    # A writer may print more digits than the type that it declares can hold.
    header = re.sub(rb"property\s+float(32)?\s", b"property double ", header)
    return _ply(header + b"\n".join(rows[:promised]))


def _binary_ply(header: bytes, body: bytes) -> Shape:
    try:
        return _ply(header + body)
    except ValueError:
        # trimesh needs the same number of corners in every face, and not a byte to spare.
        try:
            return _ply_face_by_face(header, body)
        except (ValueError, KeyError, struct.error):
            pass
        raise


def _ply_face_by_face(header: bytes, body: bytes) -> Shape:
    order = ">" if b"big_endian" in header else "<"
    vertices, *others = re.finditer(rb"element\s+(\S+)\s+(\d+)\n((?:property.*\n)*)", header)
    row = order + "".join(_PLY_TYPES[line.split()[1]] for line in vertices[3].splitlines())
    at = struct.calcsize(row) * int(vertices[2])
    cloud = _ply(header[: vertices.end()] + b"end_header\n" + body[:at])
    polygons = []
    for element in others:
        properties = [line.split()[1:] for line in element[3].splitlines()]
        for *types, name in (one for _ in range(int(element[2])) for one in properties):
            count = 1
            if types[0] == b"list":
                (count,) = struct.unpack_from(order + _PLY_TYPES[types[1]], body, at)
                at += struct.calcsize(_PLY_TYPES[types[1]])
            layout = f"{order}{count}{_PLY_TYPES[types[-1]]}"
            values = struct.unpack_from(layout, body, at)
            at += struct.calcsize(layout)
            if element[1] == b"face" and name.startswith(b"vertex_ind"):
                polygons.append(values)
    if body[at:].strip():
        raise ValueError("it is longer than its header says")
    return replace(cloud, triangles=triangulate(polygons))


def _ply(content: bytes) -> Shape:
    loaded = _load_with_trimesh(content, "ply")
    if "vertices" not in loaded:
        return Shape(np.empty((0, 3)))
    vertex = loaded["metadata"]["_ply_raw"]["vertex"]
    if isinstance(vertex["data"], dict) and len(vertex["data"]) < len(vertex["properties"]):
        raise ValueError("its rows hold fewer values than its header names")
    cloud = cloud_from_columns({name: vertex["data"][name] for name in vertex["properties"]})
    return replace(cloud, triangles=triangulate(np.asarray(loaded.get("faces", []))))


def _load_with_trimesh(content: bytes, kind: str) -> dict:
    # Imported here because it takes most of a second, which a survey cannot spare.
    from trimesh.exchange.load import mesh_loaders

    try:
        return mesh_loaders[kind](io.BytesIO(content), skip_materials=True, fix_texture=False)
    except Exception as error:  # trimesh has no error type of its own
        raise ValueError(f"it is truncated, or is not {kind.upper()} ({error})") from error


def _coordinates(rows: Sequence[str]) -> np.ndarray:
    return np.loadtxt(rows, usecols=(0, 1, 2), ndmin=2) if rows else np.empty((0, 3))


def _faces(rows: Sequence[str]) -> np.ndarray:
    if rows and all(row.startswith("3 ") for row in rows):
        return np.loadtxt(rows, np.int64, usecols=(1, 2, 3), ndmin=2)
    return triangulate([_counted_polygon(row) for row in rows])


def _counted_polygon(row: str) -> list[int]:
    count, *corners = row.split()
    if len(corners) < int(count):
        raise ValueError(f"the face '{row}' is truncated")
    return [int(corner) for corner in corners[: int(count)]]
