"""OFF, OBJ, PLY and STL."""

import io
import re
import struct
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pointtransfer.io.geometry import Shape, cloud_from_columns
from pointtransfer.io.limits import require_complete
from pointtransfer.io.polygons import fans, mend_fans, triangulate
from pointtransfer.io.text import read_text

# PLY's two names for each type, with struct's letter for it.
PLY_TYPES = {
    **{b"char": "b", b"uchar": "B", b"short": "h", b"ushort": "H", b"int": "i", b"uint": "I"},
    **{b"int8": "b", b"uint8": "B", b"int16": "h", b"uint16": "H", b"int32": "i", b"uint32": "I"},
    **{b"float": "f", b"double": "d", b"float32": "f", b"float64": "d"},
    **{b"int64": "q", b"uint64": "Q", b"float16": "e"},
}
_PLY_ELEMENT = re.compile(rb"element\s+(\S+)\s+(\d+)\n((?:property.*\n)*)")
_PLY_TYPE = re.compile(rb"(?m)^property\s+(?:list\s+)?(\S+)")  # of a list, its length's
_STL_HEADER_BYTES, _STL_TRIANGLE_BYTES = 84, 50


def read_off(path: Path) -> Shape:
    # trimesh accepts an OFF file that has lost its last faces.
    text = re.sub(r"#.*", "", read_text(path))
    header = re.match(r"\s*(?:ST)?C?N?OFF\s*(\d+)[ \t]+(\d+).*", text)
    if header is None:
        raise ValueError("it does not begin with OFF and the counts of vertices and faces")
    vertex_count, face_count = map(int, header.groups())
    rows = list(filter(str.strip, text[header.end() :].splitlines()))
    require_complete(len(rows), vertex_count + face_count, "rows")
    vertices = _coordinates(rows[:vertex_count])
    return Shape(vertices, _faces(rows[vertex_count:][:face_count], vertices))


def read_obj(path: Path) -> Shape:
    # Imported here because a survey cannot spare the time that numba takes to load.
    from pointtransfer.io.obj_scanner import scan_obj

    # trimesh repeats vertices for each material and normal, and misreads relative indices.
    rows, triangles, sizes = scan_obj(re.sub(r"#.*", "", read_text(path)).replace("\\\n", " "))
    vertices = _coordinates(rows)
    return Shape(vertices, mend_fans(triangles, sizes, vertices))


def read_stl(path: Path) -> Shape:
    content = path.read_bytes()
    if b"\0" not in content:  # text, in which trimesh knows no line end but LF
        content = content.replace(b"\r", b"\n")
    elif not re.match(rb"(?is)\s*solid.{0,999}?facet\s+normal", content):
        content = _binary_stl(content)
    loaded = _load_with_trimesh(content, "stl")
    solids = loaded.get("geometry", {"only": loaded}).values()
    if not solids:
        is_whole = b"endsolid" in content.lower()
        raise ValueError("it holds no triangles" if is_whole else "it is truncated, or is not STL")
    corners = np.concatenate([solid["vertices"] for solid in solids], dtype=np.float64)
    # STL writes a vertex once for each triangle that meets there.
    vertices, index = np.unique(corners, axis=0, return_inverse=True)
    return Shape(vertices, index.reshape(-1, 3))


def _binary_stl(content: bytes) -> bytes:
    """Without the few bytes of padding that some writers add, and trimesh refuses."""
    require_complete(len(content), _STL_HEADER_BYTES, "bytes of its header")
    promised = int.from_bytes(content[_STL_HEADER_BYTES - 4 : _STL_HEADER_BYTES], "little")
    end = _STL_HEADER_BYTES + promised * _STL_TRIANGLE_BYTES
    found = (len(content) - _STL_HEADER_BYTES) // _STL_TRIANGLE_BYTES
    require_complete(found, promised, "triangles")
    if found > promised and any(content[end:]):
        raise ValueError(f"its header counts {promised} triangles, but it has room for {found}")
    if not promised:
        raise ValueError("it holds no triangles")
    return content[:end]


def read_ply(path: Path) -> Shape:
    content = path.read_bytes()
    end = re.search(rb"end_header[ \t]*(\r\n|\n|\r)", content)
    if not end:
        raise ValueError("it is truncated, or is not PLY: it has no 'end_header' line")
    # trimesh stumbles on blank lines, and on comments that come early or are not UTF-8.
    lines = filter(None, map(bytes.strip, content[: end.end()].splitlines()))
    header = b"".join(x + b"\n" for x in lines if not x.startswith((b"comment", b"obj_info")))
    header = re.sub(rb"property\s+bool\s", b"property uchar ", header)
    for kind in _PLY_TYPE.findall(header):
        if kind not in PLY_TYPES:
            raise ValueError(f"PLY has no type '{kind.decode(errors='replace')}'")
    read = _ascii_ply if b"format ascii" in header else _binary_ply
    return read(header, content[end.end() :])


def _ascii_ply(header: bytes, body: bytes) -> Shape:
    elements = [element for element in _PLY_ELEMENT.findall(header) if int(element[1])]
    promised = sum(int(count) for _, count, _ in elements)
    rows = list(filter(bytes.strip, body.splitlines()))
    # trimesh checks the length of binary files only.
    require_complete(len(rows), promised, "rows")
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
    least = 0
    for _, count, properties in _PLY_ELEMENT.findall(header):
        # A list takes at least the bytes of its length.
        types = _PLY_TYPE.findall(properties)
        least += int(count) * max(1, struct.calcsize("<" + "".join(PLY_TYPES[t] for t in types)))
    if len(body) < least:
        raise ValueError(f"it is truncated: {len(body)} of at least {least} bytes")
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
    vertices, *others = _PLY_ELEMENT.finditer(header)
    row = order + "".join(PLY_TYPES[line.split()[1]] for line in vertices[3].splitlines())
    at = struct.calcsize(row) * int(vertices[2])
    cloud = _ply(header[: vertices.end()] + b"end_header\n" + body[:at])
    polygons = []
    for element in others:
        properties = [line.split()[1:] for line in element[3].splitlines()]
        for *types, name in (one for _ in range(int(element[2])) for one in properties):
            count = 1
            if types[0] == b"list":
                (count,) = struct.unpack_from(order + PLY_TYPES[types[1]], body, at)
                at += struct.calcsize(PLY_TYPES[types[1]])
            layout = f"{order}{count}{PLY_TYPES[types[-1]]}"
            values = struct.unpack_from(layout, body, at)
            at += struct.calcsize(layout)
            if element[1] == b"face" and name.startswith(b"vertex_ind"):
                polygons.append(values)
    if body[at:].strip():
        raise ValueError("it is longer than its header says")
    return replace(cloud, triangles=triangulate(polygons, cloud.vertices))


def _ply(content: bytes) -> Shape:
    loaded = _load_with_trimesh(content, "ply")
    if "vertices" not in loaded:
        return Shape(np.empty((0, 3)))
    vertex = loaded["metadata"]["_ply_raw"]["vertex"]
    if isinstance(vertex["data"], dict) and len(vertex["data"]) < len(vertex["properties"]):
        raise ValueError("its rows hold fewer values than its header names")
    cloud = cloud_from_columns({name: vertex["data"][name] for name in vertex["properties"]})
    triangles = fans(np.asarray(loaded.get("faces", [])))
    if len(triangles) and len(polygons := _ply_polygons(loaded)) != len(triangles):
        mended = triangulate(polygons, cloud.vertices)
        # trimesh has an order of its own, on which the samples of convex faces depend.
        triangles = triangles if np.array_equal(mended, fans(polygons)) else mended
    return replace(cloud, triangles=triangles)


def _ply_polygons(loaded: dict) -> np.ndarray:
    face = loaded["metadata"]["_ply_raw"]["face"]
    lists = [name for name, kind in face["properties"].items() if "," in kind or "$" in kind]
    corners = face["data"][min(lists, key=lambda name: not name.startswith("vertex_ind"))]
    if corners.dtype.names:  # a binary file's, each with its length
        return corners["f1"]
    return corners if corners.dtype == object else np.atleast_2d(corners)


def _load_with_trimesh(content: bytes, kind: str) -> dict:
    # Imported here because it takes most of a second, which a survey cannot spare.
    from trimesh.exchange.load import mesh_loaders

    try:
        return mesh_loaders[kind](io.BytesIO(content), skip_materials=True, fix_texture=False)
    except Exception as error:  # trimesh has no error type of its own
        raise ValueError(f"it is truncated, or is not {kind.upper()} ({error})") from error


def _coordinates(rows: Sequence[str]) -> np.ndarray:
    return np.loadtxt(rows, usecols=(0, 1, 2), ndmin=2) if rows else np.empty((0, 3))


def _faces(rows: Sequence[str], vertices: np.ndarray) -> np.ndarray:
    if rows and all(row.startswith("3 ") for row in rows):
        return np.loadtxt(rows, np.int64, usecols=(1, 2, 3), ndmin=2)
    return triangulate([_counted_polygon(row) for row in rows], vertices)


def _counted_polygon(row: str) -> list[int]:
    count, *corners = row.split()
    if len(corners) < int(count):
        raise ValueError(f"the face '{row}' is truncated")
    return [int(corner) for corner in corners[: int(count)]]
