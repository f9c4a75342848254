"""The Point Cloud Library's PCD."""

import io
import re
import struct
from pathlib import Path

import numpy as np

from pointtransfer.io.geometry import Shape, cloud_from_columns
from pointtransfer.io.limits import require_complete, require_plausible

MOST_VALUES_A_POINT = 10_000
_OF_EACH_FIELD = ("FIELDS", "SIZE", "TYPE", "COUNT")


def read_pcd(path: Path) -> Shape:
    from pypcd4 import MetaData, PointCloud

    content = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    end = re.search(rb"[\r\n]\s*DATA\s+(\w+)[ \t]*(\r\n|\n|\r)", content)
    if not end:
        raise ValueError("it is truncated, or is not PCD: it has no 'DATA' line")
    try:
        header = _header(content[: end.end()].decode(errors="replace"))
        about = MetaData.parse_header(header)
        row = about.build_dtype()
    except (ValueError, KeyError) as error:
        cause = " ".join(str(error).split())[:160]
        raise ValueError(f"it is not PCD, or its header is damaged ({cause})") from error
    body = content[end.end() :]
    if end[1] == b"ascii":
        columns = _ascii_columns(body, row)
    else:
        _require_body(body, about.points, row.itemsize, is_compressed=end[1] != b"binary")
        rows = PointCloud.from_fileobj(io.BytesIO("\n".join([*header, ""]).encode() + body))  # type: ignore[arg-type]
        columns = {name: rows.pc_data[name] for name in rows.pc_data.dtype.names or ()}
    for name in columns.keys() & {"rgb", "rgba"}:
        packed = np.ascontiguousarray(columns.pop(name)).view(np.uint32)
        columns |= {"red": packed >> 16 & 255, "green": packed >> 8 & 255, "blue": packed & 255}
    cloud = cloud_from_columns(columns)
    require_complete(len(cloud.vertices), about.points)
    return cloud


def _header(text: str) -> list[str]:
    """The lines as pypcd4 needs them: no version, since 0.6 is refused, and no empty field."""
    lines = filter(None, map(str.split, text.splitlines()))
    entries = {key: values for key, *values in lines if not key.startswith(("#", "VERSION"))}
    counts = [int(count) for count in entries.setdefault("COUNT", ["1"] * len(entries["FIELDS"]))]
    if any(len(entries[key]) != len(counts) for key in _OF_EACH_FIELD):
        raise ValueError(f"{', '.join(_OF_EACH_FIELD)} differ in length")
    if sum(map(abs, counts)) > MOST_VALUES_A_POINT:
        raise ValueError(f"it claims {sum(counts)} values a point")
    for key in _OF_EACH_FIELD:
        entries[key] = [value for value, count in zip(entries[key], counts, strict=True) if count]
    return [" ".join([key, *values]) for key, values in entries.items()]


def _require_body(body: bytes, points: int, row_bytes: int, is_compressed: bool) -> None:
    if not is_compressed:
        require_complete(len(body) // row_bytes, points)
    elif points:
        require_complete(len(body), 8, "bytes")
        packed, unpacked = struct.unpack_from("<II", body)
        require_complete(len(body) - 8, packed, "bytes")
        require_plausible(unpacked, packed)
        require_complete(unpacked // row_bytes, points)


def _ascii_columns(body: bytes, declared: np.dtype) -> dict[str, np.ndarray]:
    """pypcd4 would round map coordinates to the declared float32, and fail on a trailing space."""
    names, rows = declared.names or (), list(filter(bytes.strip, body.splitlines()))
    if rows and len(rows[0].split()) < len(names):  # PDAL separates values with commas
        rows = [row.replace(b",", b" ") for row in rows]
    elif rows and b"," in rows[0]:
        rows = [re.sub(rb",\s", b" ", row).replace(b",", b".") for row in rows]
    for row in rows[:1] + rows[-1:]:
        if (width := len(row.split())) != len(names):
            raise ValueError(f"a row has {width} values, but its header names {len(names)}")
    table = np.loadtxt(rows, ndmin=2) if rows else np.empty((0, len(names)))
    columns = dict(zip(names, table.T, strict=True))
    for name in columns.keys() & {"rgb", "rgba"}:
        is_whole = (columns[name] % 1 == 0).all()  # PCL prints the packed bytes either way
        columns[name] = columns[name].astype(np.uint32 if is_whole else np.float32)
    return columns
