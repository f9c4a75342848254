"""E57 and PTX, which hold a survey's scans, each with the pose that places it among the others."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pointtransfer.io.geometry import Shape, cloud_from_array
from pointtransfer.io.limits import require_complete
from pointtransfer.io.text import read_text
from pointtransfer.io.text_clouds import PTS_FIELDS

POINTS_AT_ONCE = 2**18  # so that a false count fails before much memory is taken
_PTX_HEADER_LINES = 10
_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_E57_COLUMNS = {
    **{"colorRed": "red", "colorGreen": "green", "colorBlue": "blue"},
    **{"intensity": "intensity", "classification": "classification"},
}


def read_ptx(path: Path) -> Shape:
    lines = list(filter(str.strip, read_text(path).replace("\x1a", "").splitlines()))
    scans: list[Shape] = []
    at = 0
    while at < len(lines):
        header, at = lines[at : at + _PTX_HEADER_LINES], at + _PTX_HEADER_LINES
        try:
            count = int(header[0]) * int(header[1])
            pose = np.reshape([list(map(float, line.split())) for line in header[6:]], (4, 4))
        except (ValueError, IndexError):
            count = -1
        if count < 0:
            raise ValueError(
                f"it is truncated, or is not PTX: scan {len(scans) + 1} does not begin with two "
                "counts, four lines of position and axes, and a 4 × 4 matrix"
            )
        require_complete(len(lines) - at, count)
        if count:
            scans.append(_ptx_scan(lines[at : at + count], pose))
        at += count
    return _joined(scans)


def _ptx_scan(rows: Sequence[str], pose: np.ndarray) -> Shape:
    # Some writers give a missed return no colour.
    has_colour = all(len(row.split()) >= 7 or row.split()[:3] == ["0"] * 3 for row in rows)
    names = PTS_FIELDS if has_colour else PTS_FIELDS[: min(4, max(3, len(rows[0].split())))]
    padded = (f"{row} 0 0 0 0" for row in rows) if has_colour else rows
    scan = cloud_from_array(np.loadtxt(padded, usecols=range(len(names)), ndmin=2), names)
    xyz = scan.vertices @ pose[:3, :3] + pose[3, :3]
    xyz[~scan.vertices.any(axis=1)] = np.nan  # the grid has a row for every pulse
    return Shape(xyz, columns=scan.columns)


def read_e57(path: Path) -> Shape:
    from pye57 import E57, libe57

    with path.open("rb") as file:
        if file.read(8) != b"ASTM-E57":
            raise ValueError("it is not E57: it does not begin with 'ASTM-E57'")
    try:
        with E57(str(path)) as survey:
            headers = [survey.get_header(index) for index in range(survey.scan_count)]
            if (count := sum(header.point_count for header in headers)) > 8 * path.stat().st_size:
                raise ValueError(f"its header is damaged: it claims {count:,} points")
            return _joined([_e57_scan(survey, h) for h in headers if h.point_count])
    except libe57.E57Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(f"it is truncated or damaged ({cause})") from error


def _e57_scan(survey: Any, header: Any) -> Shape:
    from scipy.spatial.transform import Rotation

    fields = _e57_fields(survey, header)
    if fields.keys() >= set(_CARTESIAN):
        xyz = np.stack([fields[name] for name in _CARTESIAN], axis=1)
        invalid = fields.get("cartesianInvalidState")
    elif fields.keys() >= set(_SPHERICAL):
        distance, azimuth, elevation = (fields[name] for name in _SPHERICAL)
        level = distance * np.cos(elevation)
        xyz = np.c_[level * np.cos(azimuth), level * np.sin(azimuth), distance * np.sin(elevation)]
        invalid = fields.get("sphericalInvalidState")
    else:
        raise ValueError(f"a scan has no coordinates, only: {', '.join(header.point_fields)}")
    if invalid is not None:
        xyz[invalid != 0] = np.nan
    xyz = Shape(xyz).marking_missed_returns().vertices  # before the pose moves the origin
    if header.node.isDefined("pose/rotation"):
        quaternion = [header["pose"]["rotation"][part].value() for part in "xyzw"]
        xyz = xyz @ Rotation.from_quat(quaternion).as_matrix().T if any(quaternion) else xyz
    if header.node.isDefined("pose/translation"):
        xyz = xyz + [header["pose"]["translation"][axis].value() for axis in "xyz"]
    others = {ours: fields[name] for name, ours in _E57_COLUMNS.items() if name in fields}
    return Shape(xyz, columns=lambda: others)


def _e57_fields(survey: Any, header: Any) -> dict[str, np.ndarray]:
    """pye57's `read_scan` trusts the count, and fails on colours of 16 bits."""
    from pye57 import libe57

    known = (*_CARTESIAN, *_SPHERICAL, *_E57_COLUMNS)
    names = [n for n in header.point_fields if n in known or n.endswith("InvalidState")]
    block, buffers = np.empty((len(names), POINTS_AT_ONCE)), libe57.VectorSourceDestBuffer()
    for name, row in zip(names, block, strict=True):
        buffers.append(libe57.SourceDestBuffer(survey.image_file, name, row, len(row), True, True))
    reader, parts = header.points.reader(buffers), [block[:, :0]]
    try:
        while count := reader.read():
            parts.append(block[:, :count].copy())
    finally:
        reader.close()
    table = np.concatenate(parts, axis=1)
    require_complete(table.shape[1], header.point_count)
    return dict(zip(names, table, strict=True))


def _joined(scans: Sequence[Shape]) -> Shape:
    """With the columns that all the scans have."""
    if not scans:
        raise ValueError("it holds no points")
    tables = [scan.columns() for scan in scans]
    shared = [name for name in tables[0] if all(name in table for table in tables)]
    return Shape(
        np.concatenate([scan.vertices for scan in scans]),
        columns=lambda: {name: np.concatenate([t[name] for t in tables]) for name in shared},
    )
