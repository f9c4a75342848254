import struct

import h5py
import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from cloud_writers import WRITERS, write_cloud
from pointtransfer.core.errors import UserError
from pointtransfer.io.formats import read_points, read_shape
from pointtransfer.io.polygons import triangulate
from pointtransfer.io.text_clouds import parse_text_cloud

SQUARE = "0 0 0\n1 0 0\n1 1 0\n0 1 0\n"
OBJ_SQUARE = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n"
PLY_HEADER = (
    "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\n"
    "property float z\nelement face {}\nproperty list uchar int vertex_indices\nend_header\n"
)
EXPORTS = [
    ("a.OFF", "off", {}),
    ("a.obj", "obj", {"include_normals": True}),
    ("a.ply", "ply", {"encoding": "binary"}),
    ("a.Ply", "ply", {"encoding": "ascii"}),
    ("a.stl", "stl", {}),
    ("a.STL", "stl_ascii", {}),
]


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def area(shape):
    return trimesh.Trimesh(shape.vertices, shape.triangles, process=False).area


@pytest.mark.parametrize(("name", "kind", "options"), EXPORTS)
def test_reads_what_trimesh_writes(tmp_path, name, kind, options):
    mesh = trimesh.creation.icosphere(1)
    path = write(tmp_path / name, mesh.export(file_type=kind, **options))
    assert read_points(str(path)).shape == mesh.vertices.shape
    assert read_points(path).dtype == np.float64
    assert area(read_shape(path)) == pytest.approx(mesh.area, rel=1e-5)


@pytest.mark.parametrize(("name", "kind", "options"), [e for e in EXPORTS if e[1] != "obj"])
def test_a_file_cut_at_any_line_is_refused(tmp_path, name, kind, options):
    path = write(tmp_path / name, trimesh.creation.box().export(file_type=kind, **options))
    whole = path.read_bytes().rstrip()
    line_ends = [i for i, byte in enumerate(whole) if byte == ord("\n")]
    for end in [*line_ends, len(whole) // 2]:
        with pytest.raises(UserError, match=name):
            read_points(write(path, whole[:end]))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("glued.off", f"OFF4 2 0\n{SQUARE}3 0 1 2\n3 0 2 3\n"),
        ("quad.off", f"\ufeff# a\r\nOFF\r\n\r\n4 1 0 # b\r\n{SQUARE}4 0 1 2 3 255 0 0\r\n"),
        ("quad.obj", f"mtllib absent.mtl\n{OBJ_SQUARE}vt 0 0\nf 1/1/1 2/1/1 3/1/1 \\\n4/1/1\n"),
        ("parts.obj", f"{OBJ_SQUARE}usemtl a\nf  1//1 2//1 3//1\nusemtl b\nl 1 2\nf 1 3 4 # c\n"),
        ("relative.obj", "v 0 0 0\nv 1 0 0\nv 1 1 0\nf -3 -2 -1\nv 0 1 0\nf -4 -2 -1\n"),
        ("quad.ply", f"{PLY_HEADER.format(1)}{SQUARE}4 0 1 2 3\n"),
        ("mixed.ply", f"{PLY_HEADER.format(2)}{SQUARE}3 0 1 2\n4 0 2 3 3\n"),
    ],
)
def test_ways_to_write_a_square(tmp_path, name, text):
    shape = read_shape(write(tmp_path / name, text))
    assert shape.vertices.tolist() == [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]
    assert area(shape) == 1


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.off", f"OFF\n4 0 0\n{SQUARE}"), ("a.obj", OBJ_SQUARE), ("a.ply", PLY_HEADER + SQUARE)],
)
def test_a_mesh_file_without_faces_is_a_cloud(tmp_path, name, text):
    shape = read_shape(write(tmp_path / name, text.format(0)))
    assert (len(shape.vertices), len(shape.triangles)) == (4, 0)


@pytest.mark.parametrize(
    "text",
    [
        "1.5 2 3\n4 5 6",
        "\ufeff1.5,2,3,0,0,1\r\n4,5,6,0,0,1\r\n",
        "1.5\t2\t3\tred\r4\t5\t6\tblue\r",
        "Scan 7\n\nx; y; z\n1.5; 2; 3\n;;\n# gap\n4; 5; 6\n",
        ',"Z (m)","Y (m)","X (m)"\n0,3,2,1.5\n1,6,5,4\n',
        "//X Y Z R\n1.5 2 3 9\n4 5 6 9\n",
        "0,1,2\n1.5,2,3\n4,5,6\n",
        "2\n1.5 2 3\n4 5 6\n",
        "1\n1.5 2 3\n1\n4 5 6\n",
        "1,5;2;3\n4;5;6\n",
        "1,5 2 3\n4,0 5,0 6,0\n",
        "\t7\t8\t9\n1.5\t2\t3\t9\n4\t5\t6\t9\n",
        "1.5|2|3\n4|5|6\n",
        "x,y,z,label\n1.5,2,3,a;b\n4,5,6,c\n",
        "x,y,z\n\uff11\uff0e\uff15,\uff12\uff0e0,\uff13\uff0e0\n4,5,6\n",
        "x,y,z\nm,m,m\n1.5,2,3\n4,5,6\n",
        "Scan 7 of 12\nid,pos_z,pos_y,pos_x\n8,3,2,1.5\n9,6,5,4\n",
        "name\tx\ty\tz\nfirst one\t1.5\t2\t3\n\t4\t5\t6\n",
        "1.5\t\t2\t\t3\n4 5 6\n",
        "1.5 2 3\nnan 0 0\n4 5 6\n0 inf 0\n",
    ],
)
def test_ways_to_write_a_text_cloud(tmp_path, text):
    assert read_points(write(tmp_path / "a.xyz", text)).tolist() == [[1.5, 2, 3], [4, 5, 6]]


@given(
    arrays(float, (5, 3), elements=st.floats(allow_nan=False)), st.sampled_from([" ", ",", "; "])
)
def test_text_loses_no_digit(xyz, delimiter):
    text = "\n".join(delimiter.join(map(repr, row)) for row in xyz.tolist())
    np.testing.assert_array_equal(parse_text_cloud(text).vertices, xyz)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", "", "empty"),
        ("a.txt", "nan 1 2\n", "no finite points"),
        ("a.txt", "1 2 3\n4 5\n", "line 2"),
        ("a.txt", "1 2 3 0 0 1\n4 5 6", "truncated"),
        ("a.pts", "3\n1 2 3\n", "truncated"),
        ("a.csv", "1,500;2,500;3,500\n", "decimal mark"),
        ("a.csv", "1,5;2.5;3\n", "decimal mark"),
        ("a.csv", "1,2,3".encode("utf-16"), "UTF-16"),
        ("a.csv", "x,y,z\n1,5,2,5,3,5\n", "header has 3 columns"),
        ("a.csv", "1,2,3\nfour,5,6\n", "line 2"),
        ("a.csv", "".join(f"{row},.1,.2,.3\n" for row in range(9)), "row number"),
        ("a.off", f"OFF\n4 1 0\n{SQUARE}3 0 1 4\n", "out of range"),
        ("a.off", f"OFF\n4 1 0\n{SQUARE}4 0 1 {10**30} 2\n", "out of range"),
        ("a.off", f"OFF\n4 1 0\n{SQUARE}4 0 1 2", "truncated"),
        ("a.obj", f"{OBJ_SQUARE}f 0 1 2\n", "out of range"),
        ("a.obj", f"{OBJ_SQUARE}f 1 2", "truncated"),
        ("a.obj", f"{OBJ_SQUARE}f 1 2 3.5", "f 1 2 3.5"),
        ("a.obj", f"{OBJ_SQUARE}f 1 2 -", "f 1 2 -"),
        ("a.obj", f"{OBJ_SQUARE}f 1 2 3\0\0", "whole numbers"),
        ("a.obj", f"{OBJ_SQUARE}f 1 2 {2**64 + 3}", "out of range"),
        ("a.obj", f"{OBJ_SQUARE}f 1 2 -5", "out of range"),
        ("a.obj", "<html>", "no points"),
        ("a.ply", f"{PLY_HEADER.format(1)}{SQUARE}3 0 1 9\n", "out of range"),
        ("a.ply", f"{PLY_HEADER.format(2)}{SQUARE}3 0 1 2\n3 0 2", "truncated"),
        ("a.ply", PLY_HEADER.format(0) + SQUARE[:-3], "a.ply"),
        ("a.npy", "text", "a.npy"),
        ("a.las", "text", "not LAS"),
        ("a.pcd", "text", "not PCD"),
        ("a.h5", "text", "not HDF5"),
        ("a.bin", "text", "truncated"),
        ("a.bin", np.linspace(-1, 1, 24, dtype="<f4").tobytes(), "negative reflectances"),
        ("a.csv", "x,y,z\n1m,2m,3m\n4,5,6\n", "line 2"),
        ("a.csv", '1,2,3,"a\n4,5,6,b\n', "quotation mark"),
        ("a.xyz", "one 2 3\n4 5 6\n", "line 1"),
        ("a.e57", "text", "not E57"),
        ("a.ptx", "text", "not PTX"),
        ("a.npz", "text", "not NPZ"),
        ("a.asc", "ncols 3\nnrows 1\ncellsize 1\n1 2 3\n", "Esri grid"),
        ("a.ply", PLY_HEADER.format(0).replace("float z", "real z") + SQUARE, "no type 'real'"),
        ("a.glb", "text", "extension"),
    ],
)
def test_damage_is_named(tmp_path, name, text, cause):
    with pytest.raises(UserError, match=cause):
        read_points(write(tmp_path / name, text))


@pytest.mark.parametrize("seed", range(8))
def test_an_obj_file_reads_the_same_however_it_is_spelt(tmp_path, seed):
    rng = np.random.default_rng(seed)
    vertices, faces, lines = [], [], []
    for _ in range(60):
        if len(vertices) < 3 or rng.random() < 0.5:
            vertices.append(rng.normal(size=3).tolist())
            words = ["v", *map(repr, vertices[-1])]
        else:
            face = rng.integers(len(vertices), size=rng.integers(3, 7)).tolist()
            faces.append(face)
            numbers = [rng.choice([i + 1, i - len(vertices)]) for i in face]
            words = ["f", *(f"{i}{rng.choice(['', '/7', '//-8', '/7/8'])}" for i in numbers)]
        blank = rng.choice([" ", "\t", "  ", " \\\n"])
        lines.append(rng.choice(["", " "]) + blank.join(words) + rng.choice(["", " ", " # f 1"]))
        lines.append(rng.choice(["", "vn 0 0 1", "vt 0 1", "g façade", "l 1 2", "f", "f "]))
    shape = read_shape(write(tmp_path / "a.obj", rng.choice(["\n", "\r\n", "\r"]).join(lines)))
    triangles = triangulate(faces, np.array(vertices)).tolist()
    assert (shape.vertices.tolist(), shape.triangles.tolist()) == (vertices, triangles)


@pytest.mark.parametrize(
    "gap", [",,", "NA,NA,NA", "#N/A,5,6", "1,,3", "-nan(ind),1.#QNAN,0", "NaN,0,0"]
)
def test_rows_with_missing_values_are_dropped_and_counted(tmp_path, caplog, gap):
    path = write(tmp_path / "a.csv", f"x,y,z\n{gap}\n1.5,2,3\n{gap}\n4,5,6\n,,\n")
    assert read_points(path).tolist() == [[1.5, 2, 3], [4, 5, 6]]
    assert "Dropped 2 non-finite rows" in caplog.text


@pytest.mark.parametrize("name", WRITERS)
def test_map_coordinates_keep_their_millimetres(tmp_path, name):
    xyz = (np.random.default_rng(0).random((9, 3)) * 9 + [512_000, 5_403_000, 300]).round(3)
    path = write_cloud(tmp_path / f"relevé 1 {name.upper()}", xyz, np.arange(9))
    np.testing.assert_allclose(read_points(path), xyz, rtol=0, atol=1e-6)
    assert [list(range(9))] == [
        v.tolist() for v in read_shape(path).columns().values() if v[8] == 8
    ]


@pytest.mark.parametrize("name", [n for n in WRITERS if not n.endswith((".csv", ".xyz"))])
def test_a_cloud_that_was_cut_short_is_refused(tmp_path, name):
    path = write_cloud(tmp_path / name, np.random.default_rng(0).random((40, 3)), np.zeros(40))
    whole = path.read_bytes()
    for end in (20, len(whole) // 2, len(whole) - 90):
        with pytest.raises(UserError, match=name):
            read_points(write(path, whole[:end]))


@pytest.mark.parametrize("order", "<>")
def test_a_binary_ply_may_mix_triangles_and_quads(tmp_path, order):
    kind = {"<": "binary_little_endian", ">": "binary_big_endian"}[order]
    header = PLY_HEADER.format(2).replace("ascii", kind).replace("end_", "property uchar red\nend_")
    body = struct.pack(f"{order}12f", *map(float, SQUARE.split()))
    body += struct.pack(f"{order}B3iBB4iB", 3, 0, 1, 2, 9, 4, 0, 1, 2, 3, 9)
    path = write(tmp_path / "a.ply", header.replace("\n", "\r\n").encode() + body + b"\n")
    assert read_shape(path).triangles.tolist() == [[0, 1, 2], [0, 1, 2], [0, 2, 3]]


@pytest.mark.parametrize("kind", ["ascii", "binary"])
def test_a_depth_cameras_pcd_has_padding_packed_colours_and_holes(tmp_path, kind):
    header = "FIELDS x y z _ rgb\nSIZE 4 4 4 1 4\nTYPE F F F U F\nCOUNT 1 1 1 2 1\n"
    header = f"# .PCD v.6\nVERSION .6\n{header}WIDTH 1\nHEIGHT 2\nPOINTS 2\nDATA {kind}\n"
    (packed,) = struct.unpack("<f", bytes([30, 20, 10, 0]))
    rows = [(np.nan, 0, 0, 0, 0, packed), (1, 2, 3, 0, 0, packed)]
    text = "".join(" ".join(map(str, row)) + " \r\n" for row in rows).encode()
    body = text if kind == "ascii" else b"".join(struct.pack("<3f2Bf", *row) for row in rows)
    shape = read_shape(write(tmp_path / "a.pcd", header.encode() + body)).without_non_finite()
    assert shape.vertices.tolist() == [[1, 2, 3]]
    assert [shape.columns()[name].item() for name in ("red", "green", "blue")] == [10, 20, 30]


@pytest.mark.parametrize(("name", "width"), [("000001.bin", 4), ("sweep.pcd.bin", 5)])
def test_a_sweep_is_rows_of_float32(tmp_path, name, width):
    content = struct.pack(f"<{2 * width}f", *[-1, 2, 3, 0.5, 7][:width], *[4, 5, -6, 0, 8][:width])
    assert read_points(write(tmp_path / name, content)).tolist() == [[-1, 2, 3], [4, 5, -6]]


def test_hdf5_names_its_cloud_in_several_ways(tmp_path):
    xyz, path = np.arange(12.0).reshape(4, 3), tmp_path / "a.h5"
    for named in ({"scan/cloud": xyz}, {"data": xyz[None]}, dict(zip("XYZ", xyz.T, strict=True))):
        with h5py.File(path, "w") as file:
            file.update(named)
        np.testing.assert_array_equal(read_points(path), xyz)
    for named, cause in (({"a": xyz, "b": xyz}, "holds: a, b"), ({"data": [xyz] * 2}, "2 shapes")):
        with h5py.File(path, "w") as file:
            file.update(named)
        with pytest.raises(UserError, match=cause):
            read_points(path)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "a.xyz").open("wb") as sparse:
        sparse.truncate(5 * 10**9)
    with pytest.raises(UserError, match="larger than 4 GB"):
        read_points(tmp_path / "a.xyz")


def test_real_sweeps_and_a_real_scan(real_data):
    for path in real_data.glob("kitti/**/*.bin"):
        assert 3 < np.median(np.linalg.norm(read_points(path), axis=1)) < 20
    scan = read_shape(next(real_data.rglob("*.ply")))
    assert (len(scan.columns()["label"]), len(scan.triangles)) == (67465, 127003)


def test_arrays_give_their_first_three_columns(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(12).reshape(2, 6))
    assert read_points(tmp_path / "a.npy").tolist() == [[0, 1, 2], [6, 7, 8]]


@pytest.mark.parametrize("array", [np.ones((3, 99)), np.ones(9), np.full((4, 3), None)])
def test_arrays_that_are_not_clouds_are_refused(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(UserError, match=r"a\.npy"):
        read_points(tmp_path / "a.npy")


def test_faces_go_with_their_non_finite_vertices(tmp_path):
    path = write(tmp_path / "a.off", f"OFF\n5 2 0\nnan 0 0\n{SQUARE}3 0 1 2\n3 1 2 3\n")
    assert read_shape(path).without_non_finite().triangles.tolist() == [[0, 1, 2]]


def test_real_meshes_have_the_area_that_trimesh_finds(real_data):
    paths = sorted(real_data.rglob("*.off"))[:8] + sorted(real_data.rglob("*.obj"))[:4]
    expected = [trimesh.load_mesh(p, process=False, skip_materials=True).area for p in paths]
    assert len(paths) == 12
    assert [area(read_shape(path)) for path in paths] == pytest.approx(expected)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_an_ascii_stl_may_end_its_lines_in_any_way(end, tmp_path):
    corners = ["vertex 0 0 0", "vertex 0 1 0", "vertex 1 0 0"]
    facet = ["facet normal 0 0 -1", "outer loop", *corners, "endloop", "endfacet"]
    (path := tmp_path / "a.stl").write_text(end.join(["solid a", *facet, "endsolid a"]), newline="")
    assert read_shape(path).vertices.tolist() == [[0, 0, 0], [0, 1, 0], [1, 0, 0]]
