"""Writes a cloud with a label a point, from each format's description and not by its reader."""

import io
import struct

import h5py
import laspy
import numpy as np

ROW = np.dtype([("x", "<f8"), ("y", "<f8"), ("z", "<f8"), ("label", "u1")])


def write_cloud(path, xyz, labels):
    """The end of the file's name, such as "binary.ply", says how."""
    (writer,) = (w for name, w in WRITERS.items() if path.name.lower().endswith(name))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(writer(np.rec.fromarrays([*np.transpose(xyz), labels], ROW)))
    return path


def _text(rows, header="", mark=" "):
    lines = [*header.splitlines(), *(mark.join(map(repr, row)) for row in rows.tolist())]
    return "".join(f"{line}\r\n" for line in lines).encode("latin-1")


def _ply_header(rows, encoding, kind):
    axes = "".join(f"property {kind} {axis}\n" for axis in "xyz")
    return (
        f"ply\nformat {encoding} 1.0\ncomment relevé\nelement vertex {len(rows)}\n"
        f"{axes}property uchar label\nend_header\n"
    )


def _pcd_header(rows, encoding, size):
    return (
        f"# .PCD v0.7\nVERSION 0.7\nFIELDS x y z label\nSIZE {size} {size} {size} 1\n"
        f"TYPE F F F U\nCOUNT 1 1 1 1\nWIDTH {len(rows)}\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\n"
        f"POINTS {len(rows)}\nDATA {encoding}\n"
    )


def _compressed_pcd(rows):
    """Column after column, in LZF's runs of up to 32 literal bytes."""
    plain = b"".join(rows[name].tobytes() for name in ROW.names)
    runs = (plain[at : at + 32] for at in range(0, len(plain), 32))
    packed = b"".join(bytes([len(run) - 1]) + run for run in runs)
    header = _pcd_header(rows, "binary_compressed", 8).encode()
    return header + struct.pack("<II", len(packed), len(plain)) + packed


def _las(rows):
    """LAS 1.2 with point format 0, in millimetres."""
    xyz = np.stack([rows.x, rows.y, rows.z], 1)
    offset, bounds = np.floor(xyz.min(0)), np.stack([xyz.max(0), xyz.min(0)], 1).ravel()
    header = struct.pack("<4s20x2B68xHIIBHI20x", b"LASF", 1, 2, 227, 227, 0, 0, 20, len(rows))
    header += struct.pack("<12d", 0.001, 0.001, 0.001, *offset, *bounds)
    points = zip(((xyz - offset) * 1000).round().astype(int), rows.label, strict=True)
    return header + b"".join(struct.pack("<3i3xB4x", *point, label) for point, label in points)


def _laz(rows):
    file = io.BytesIO()
    laspy.read(_las(rows)).write(file, do_compress=True, laz_backend=laspy.LazBackend.Lazrs)
    return file.getvalue()


def _hdf5(rows):
    file = io.BytesIO()
    with h5py.File(file, "w") as arrays:
        arrays.update(points=np.stack([rows.x, rows.y, rows.z], 1), label=rows.label)
    return file.getvalue()


def _npy(rows):
    file = io.BytesIO()
    np.save(file, np.array(rows.tolist()))
    return file.getvalue()


def _npz(rows):
    file = io.BytesIO()
    np.savez_compressed(file, points=np.stack([rows.x, rows.y, rows.z], 1), label=rows.label)
    return file.getvalue()


def e57(scans, claimed=None):
    """ASTM E2807. A scan is its fields, each written as doubles, and the XML of its pose."""
    content, entries = bytes(48), ""
    for fields, pose in scans:
        streams = [np.asarray(values, "<f8").tobytes() for values in fields.values()]
        packet = struct.pack(f"<{len(streams) + 1}H", len(streams), *map(len, streams))
        packet += b"".join(streams)
        packet += bytes(-len(packet) % 4)
        packet = struct.pack("<BxH", 1, len(packet) + 3) + packet
        prototype = "".join(f'<{name} type="Float"/>' for name in fields)
        entries += (
            f'<vectorChild type="Structure">{pose}<points type="CompressedVector" '
            f'fileOffset="{_paged(len(content))}" recordCount="{claimed or len(streams[0]) // 8}">'
            f'<prototype type="Structure">{prototype}</prototype>'
            '<codecs type="Vector" allowHeterogeneousChildren="1"/></points></vectorChild>'
        )
        content += struct.pack("<B7x3Q", 1, 32 + len(packet), _paged(len(content) + 32), 0) + packet
    xml = (
        '<?xml version="1.0" encoding="UTF-8"?><e57Root type="Structure" '
        'xmlns="http://www.astm.org/COMMIT/E57/2010-e57-v1.0">'
        f'<data3D type="Vector" allowHeterogeneousChildren="1">{entries}</data3D></e57Root>'
    ).encode()
    starts = range(0, len(content) + len(xml), 1020)
    about = (len(starts) * 1024, _paged(len(content)), len(xml), 1024)
    content = struct.pack("<8s2I4Q", b"ASTM-E57", 1, 0, *about) + content[48:] + xml
    pages = (content[start : start + 1020].ljust(1020, b"\0") for start in starts)
    return b"".join(page + _crc32c(page) for page in pages)


def _paged(offset):
    """Each page of 1,024 bytes ends in a checksum."""
    return offset + offset // 1020 * 4


def _crc32c(page):
    crc = 0xFFFFFFFF
    for byte in page:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return struct.pack(">I", crc ^ 0xFFFFFFFF)


def _e57(rows):
    axes = {f"cartesian{axis.upper()}": rows[axis] for axis in "xyz"}
    return e57([(axes | {"classification": rows.label}, "")])


WRITERS = {
    "ascii.ply": lambda rows: _text(rows, _ply_header(rows, "ascii", "float")),
    "binary.ply": lambda rows: (
        _ply_header(rows, "binary_little_endian", "double").encode("latin-1") + rows.tobytes()
    ),
    "ascii.pcd": lambda rows: _text(rows, _pcd_header(rows, "ascii", 4)),
    "binary.pcd": lambda rows: _pcd_header(rows, "binary", 8).encode() + rows.tobytes(),
    "compressed.pcd": _compressed_pcd,
    "a.las": _las,
    "a.laz": _laz,
    "a.h5": _hdf5,
    "a.npy": _npy,
    "a.npz": _npz,
    "a.e57": _e57,
    "a.csv": lambda rows: _text(rows, "X;Y;Z;Label", ";"),
    "a.xyz": _text,
    "a.pts": lambda rows: _text(rows, str(len(rows))),
}
