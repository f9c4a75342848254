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
    "a.csv": lambda rows: _text(rows, "X;Y;Z;Label", ";"),
    "a.xyz": _text,
    "a.pts": lambda rows: _text(rows, str(len(rows))),
}
