"""Files that could pass for something else give the right points, or say why they cannot."""

import io
import struct
import tracemalloc
import zipfile
from itertools import product

import h5py
import numpy as np
import pytest

from cloud_writers import e57, write_cloud
from pointtransfer.core.errors import UserError
from pointtransfer.io import formats, point_labels
from pointtransfer.io.formats import read_points, read_shape

CUBE = np.array(list(product((1, 2), (3, 4), (5, 6))), float)
SETTING = r"datasets\.NAME\.columns or --columns"


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def table(rows, header="", mark=" "):
    return header + "".join(mark.join(map(str, row)) + "\n" for row in np.array(rows).tolist())


def clouds():
    rng = np.random.default_rng(0)
    return {"cube": CUBE, "unit": rng.random((1024, 3)), "centred": rng.normal(size=(1024, 3))}


@pytest.mark.parametrize("cloud", clouds())
@pytest.mark.parametrize(
    ("more", "kind"),
    [(0, "float32"), (3, "float32"), (6, "float32"), (0, "float64"), (1, "float64")],
)
def test_a_bin_of_another_layout_needs_its_columns(tmp_path, cloud, more, kind):
    xyz = clouds()[cloud].astype(kind)
    rest = np.random.default_rng(1).integers(100, 200, (len(xyz), more))
    path = write(tmp_path / "a.bin", np.c_[xyz, rest].astype(kind).tobytes())
    with pytest.raises(UserError, match=SETTING):
        read_points(path)
    columns = [f"{name}:{kind}" for name in "xyz" + "_" * more]
    np.testing.assert_array_equal(read_points(path, columns), xyz)


def test_a_bin_of_twice_the_width_is_not_two_rows_a_point(tmp_path):
    xyz = clouds()["centred"]
    np.c_[xyz, np.ones(1024), np.arange(1024), np.zeros((1024, 3))].astype("<f4").tofile(
        tmp_path / "a.bin"
    )
    with pytest.raises(UserError, match="rows of 8"):
        read_points(tmp_path / "a.bin")


@pytest.mark.parametrize("count", [1, 6, 9, 12, 30, 60, 300, 3000])
def test_a_true_sweep_raises_no_doubt(tmp_path, count):
    rng = np.random.default_rng(count)
    for _ in range(20):
        rows = np.c_[rng.normal(size=(count, 3)) * [20, 20, 1], rng.random(count)].astype("<f4")
        path = write(tmp_path / "a.bin", rows.tobytes())
        np.testing.assert_array_equal(read_points(path), rows[:, :3])


def test_columns_name_the_fields_of_text_and_arrays(tmp_path):
    rows = np.c_[np.linspace(40, 41, 8), CUBE[:, ::-1]]
    write(tmp_path / "a.csv", table(rows, "zeit,hoehe,hoch,rechts\n", ","))
    write(tmp_path / "a.asc", table(rows))
    np.save(tmp_path / "a.npy", rows)
    np.savez(tmp_path / "a.npz", rows)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["data"] = rows
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(read_points(path, ["time", "Z", "y", "x"]), CUBE)
        assert read_shape(path, ["time", "z", "y", "x"]).columns()["time"][0] == 40
        with pytest.raises(UserError, match=r"4 fields, but .* names 3"):
            read_points(path, ["x", "y", "z"])


@pytest.mark.parametrize("columns", ["x y t u", "x y z z", "x y z t:real"])
def test_columns_that_make_no_sense_are_refused(tmp_path, columns):
    with pytest.raises(UserError, match=SETTING):
        read_points(write(tmp_path / "a.txt", "1 2 3 4\n"), columns.split())


@pytest.mark.parametrize(
    ("header", "order"),
    [
        ("time,easting,northing,elevation", [3, 0, 1, 2]),
        ("id,N (m),E (m),Z (m)", [3, 1, 0, 2]),
        ('"p","Points:0","Points:1","Points:2"', [3, 0, 1, 2]),
        ("V1,V2,V3,V4", [0, 1, 2, 3]),
        ("a,b1,c", [0, 1, 2]),
    ],
)
def test_other_names_for_the_axes(tmp_path, header, order):
    rows = np.c_[CUBE, np.full(8, 40)][:, order]
    path = write(tmp_path / "a.csv", table(rows, f"{header}\n", ","))
    np.testing.assert_array_equal(read_points(path), CUBE)


@pytest.mark.parametrize("header", ["zeit rechts hoch tiefe", "time x y", "X Y X", "lat lon alt"])
def test_a_header_that_hides_the_axes_is_refused(tmp_path, header):
    text = table(np.ones((2, len(header.split()))), f"{header}\n")
    with pytest.raises(UserError, match=f"{SETTING}|latitudes"):
        read_points(write(tmp_path / "a.txt", text))


def test_a_title_is_no_header(tmp_path):
    path = write(tmp_path / "a.txt", table(np.c_[CUBE, np.ones(8)], "Scan of the bolt\n"))
    np.testing.assert_array_equal(read_points(path), CUBE)


@pytest.mark.parametrize("name", ["a.pts", "binary.ply", "binary.pcd", "a.npy", "a.e57"])
def test_missed_returns_are_dropped_and_counted(tmp_path, caplog, name):
    path = write_cloud(tmp_path / name, np.insert(CUBE, [0, 3, 8], 0, axis=0), np.arange(11))
    np.testing.assert_array_equal(read_points(path), CUBE)
    assert "Dropped 3 " in caplog.text


def test_a_real_point_at_the_origin_stays(tmp_path):
    once = CUBE - CUBE[0]
    for xyz in (once, np.resize(once, (25, 3))):
        np.testing.assert_array_equal(read_points(write(tmp_path / "a.xyz", table(xyz))), xyz)
    mesh = "OFF\n5 2 0\n0 0 0\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n3 0 2 3\n3 1 3 4\n"
    assert len(read_points(write(tmp_path / "a.off", mesh))) == 5


@pytest.mark.parametrize(
    "names",
    ["Rf Gf Bf", "r g b", "diffuse_red diffuse_green diffuse_blue", "color_r color_g color_b"],
)
@pytest.mark.parametrize("brightest", [1, 1.000001])
def test_float_colours(tmp_path, names, brightest):
    text = f"//X Y Z {names} Classification\n1 2 3 0.2 0.4 0.6 1\n4 5 6 {brightest} 0 0 2\n"
    colours = point_labels.colours_in(read_shape(write(tmp_path / "a.txt", text)).columns())
    assert colours.tolist() == [[51, 102, 153], [255, 0, 0]]


def test_a_ptx_has_posed_scans_and_a_row_for_each_pulse(tmp_path):
    place = "0 0 0\n1 0 0\n0 1 0\n0 0 1\n"
    still = f"1\n2\n{place}1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n1 2 3 .5 7 8 9\n0 0 0 .5\n"
    turned = (
        f"2\n1\n{place}0 1 0 0\n-1 0 0 0\n0 0 1 0\n10 20 30 1\n0 0 0 .5 0 0 0\n1 2 3 .5 4 5 6\n"
    )
    shape = read_shape(write(tmp_path / "a.ptx", still + turned)).without_non_finite()
    assert shape.vertices.tolist() == [[1, 2, 3], [8, 21, 33]]
    assert point_labels.colours_in(shape.columns()).tolist() == [[7, 8, 9], [4, 5, 6]]
    with pytest.raises(UserError, match="truncated: 1 of 2"):
        read_points(write(tmp_path / "a.ptx", still[:-9]))


def test_an_e57_has_posed_scans_in_either_kind_of_coordinates(tmp_path):
    def node(name, **parts):
        inner = "".join(f'<{key} type="Float">{value}</{key}>' for key, value in parts.items())
        return f'<{name} type="Structure">{inner}</{name}>'

    quarter_turn = node("rotation", x=0, y=0, z=0.5**0.5, w=0.5**0.5)
    pose = f'<pose type="Structure">{quarter_turn}{node("translation", x=10, y=20, z=30)}</pose>'
    colour = {"colorRed": [65535, 0], "colorGreen": [0, 0], "colorBlue": [13107, 0]}
    cartesian = {"cartesianX": [1, 9], "cartesianY": [2, 9], "cartesianZ": [3, 9]}
    spherical = {"sphericalRange": [2, 5], "sphericalAzimuth": [np.pi / 2, 0]}
    scans = [
        (cartesian | colour | {"cartesianInvalidState": [0, 2]}, pose),
        (spherical | colour | {"sphericalElevation": [0, np.pi / 2]}, ""),
    ]
    shape = read_shape(write(tmp_path / "a.e57", e57(scans))).without_non_finite()
    np.testing.assert_allclose(shape.vertices, [[8, 21, 33], [0, 2, 0], [0, 0, 5]], atol=1e-12)
    assert point_labels.colours_in(shape.columns())[0].tolist() == [255, 0, 51]


def pcd(points, data, fields="x y z", counts="1 1 1"):
    sizes, kinds = (" ".join(mark * len(fields.split())) for mark in "4F")
    about = f"FIELDS {fields}\nSIZE {sizes}\nTYPE {kinds}\nCOUNT {counts}\n"
    return f"VERSION 0.7\n{about}WIDTH {points}\nHEIGHT 1\nPOINTS {points}\nDATA {data}\n".encode()


def ply(kind, vertices, more=""):
    axes = "".join(f"property float {axis}\n" for axis in "xyz")
    return f"ply\nformat {kind} 1.0\nelement vertex {vertices}\n{axes}{more}end_header\n".encode()


FLOATS = CUBE.astype("<f4").tobytes()
BINARY = "binary_little_endian"
FACES = "element face {}\nproperty list uint int vertex_indices\n"
VALID = {
    "empty_field.pcd": pcd(8, "binary", "x _ y z", "1 0 1 1") + FLOATS,
    "commas.pcd": pcd(8, "ascii") + table(CUBE, mark=",").encode(),
    "decimal_commas.pcd": pcd(8, "ascii") + table(CUBE).replace(".", ",").encode(),
    "flag.ply": ply("ascii", 8, f"property bool keep\n{FACES.format(1)}")
    + table(np.c_[CUBE, np.ones(8)]).encode()
    + b"3 0 1 2\n",
    "binary_flag.ply": ply(BINARY, 8, "property bool keep\n")
    + b"".join(struct.pack("<3f?", *point, True) for point in CUBE),
    "padded.stl": struct.pack("<80xI", 3)
    + b"".join(struct.pack("<12x9f2x", *CUBE[i : i + 3].ravel()) for i in (0, 3, 5))
    + b"\0\0",
}


@pytest.mark.parametrize("name", VALID)
def test_valid_files_are_not_called_truncated(tmp_path, name):
    np.testing.assert_array_equal(read_points(write(tmp_path / name, VALID[name])), CUBE)


def npy(shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        file, {"descr": "<f4", "fortran_order": False, "shape": shape}
    )
    return file.getvalue() + FLOATS


def npz(content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("points.npy", content)
    return file.getvalue()


def hollow_hdf5(shape):
    file = io.BytesIO()
    with h5py.File(file, "w") as arrays:
        arrays.create_dataset("data", shape, "<f4", chunks=True)
    return file.getvalue()


MANY = 2 * 10**8
ABSURD = {
    "a.off": f"OFF\n{MANY} {MANY} 0\n0 0 0\n",
    "a.pts": f"{MANY}\n1 2 3\n",
    "a.ptx": f"{MANY}\n{MANY}\n" + "0 0 1\n" * 4 + "0 0 0 1\n" * 5,
    "a.stl": struct.pack("<80xI50x", MANY),
    "ascii.ply": ply("ascii", MANY) + b"1 2 3\n",
    "binary.ply": ply(BINARY, MANY) + FLOATS,
    "faces.ply": ply(BINARY, 8, FACES.format(MANY)) + FLOATS,
    "corners.ply": ply(BINARY, 8, FACES.format(1)) + FLOATS + struct.pack("<I", MANY),
    "nothings.ply": ply(BINARY, 8, f"element edge {MANY**2}\n") + FLOATS + b"?",
    "ascii.pcd": pcd(MANY, "ascii") + b"1 2 3\n",
    "binary.pcd": pcd(MANY, "binary") + FLOATS,
    "packed.pcd": pcd(MANY, "binary_compressed") + struct.pack("<II", 96, 12 * MANY) + FLOATS,
    "fields.pcd": pcd(8, "binary", counts=f"1 1 {MANY}") + FLOATS,
    "a.npy": npy((MANY, 3)),
    "a.npz": npz(npy((MANY, 3))),
    "a.h5": hollow_hdf5((MANY, 3)),
    "a.e57": e57([({f"cartesian{axis}": [1] for axis in "XYZ"}, "")], claimed=MANY),
}


def assert_refused_at_once(path):
    with pytest.raises(UserError):
        read_points(path)  # so that importing its library is not measured
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match=f"{path.name}: .*(truncated|damaged)"):
            read_points(path)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ABSURD)
def test_absurd_counts_are_refused_at_once(tmp_path, name):
    assert_refused_at_once(write(tmp_path / name, ABSURD[name]))


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
@pytest.mark.parametrize("at", [96, 100, 107], ids=["offset", "records", "points"])
def test_absurd_counts_in_las_are_refused_at_once(tmp_path, name, at):
    content = bytearray(write_cloud(tmp_path / name, CUBE, np.zeros(8)).read_bytes())
    struct.pack_into("<I", content, at, MANY)
    assert_refused_at_once(write(tmp_path / name, bytes(content)))


def test_a_laz_file_with_a_false_table_or_the_first_compression(tmp_path):
    whole = write_cloud(tmp_path / "a.laz", CUBE, np.zeros(8)).read_bytes()
    (start,) = struct.unpack_from("<I", whole, 96)
    content = bytearray(whole)
    struct.pack_into("<I", content, struct.unpack_from("<q", whole, start)[0] + 4, MANY)
    assert_refused_at_once(write(tmp_path / "a.laz", bytes(content)))
    content, record = bytearray(whole), whole.index(b"laszip encoded") + 52
    struct.pack_into("<H", content, record, 1)
    struct.pack_into("<i", content, record + 12, -1)
    with pytest.raises(UserError, match=r"old\.laz: .*LASzip 1"):
        read_points(write(tmp_path / "old.laz", bytes(content)))


@pytest.mark.parametrize(
    ("raised", "expected"),
    [
        (type("PanicException", (BaseException,), {}), UserError),
        (IndexError, UserError),
        (KeyboardInterrupt, KeyboardInterrupt),
    ],
)
def test_a_librarys_panic_is_an_error_with_the_files_name(tmp_path, monkeypatch, raised, expected):
    def read(path):
        raise raised("a.laz")

    monkeypatch.setitem(formats.READERS, ".laz", read)
    with pytest.raises(expected, match=r"a\.laz"):
        read_points(write(tmp_path / "a.laz", "LASF"))


def save_rows(path, table):
    np.save(path, table) if path.suffix == ".npy" else np.savetxt(path, table)
    return path


@pytest.mark.parametrize("name", ["a.npy", "a.txt"])
@pytest.mark.parametrize("fields", [3, 4, 6])
def test_a_table_with_a_column_for_each_point_is_refused(tmp_path, name, fields):
    table = np.random.default_rng(0).normal(size=(fields, 100))
    with pytest.raises(UserError, match="transpose"):
        read_points(save_rows(tmp_path / name, table))


@pytest.mark.parametrize("name", ["a.npy", "a.txt"])
def test_point_numbers_in_any_order_are_not_x(tmp_path, name):
    rng = np.random.default_rng(0)
    xyz = rng.normal(size=(50, 3))
    path = save_rows(tmp_path / name, np.c_[rng.permutation(500)[:50], xyz])
    with pytest.raises(UserError, match="row number"):
        read_points(path)
    np.testing.assert_array_equal(read_points(path, ["_", "x", "y", "z"]), xyz)
    slices = np.c_[np.arange(50) // 5, xyz]
    for table in (slices, np.c_[(1e5 * xyz).round(), xyz]):
        np.testing.assert_array_equal(read_points(save_rows(path, table)), table[:, :3])


@pytest.mark.parametrize(
    ("header", "first"),
    [
        ("Easting,Northing,Height,sigma_x,sigma_y,sigma_z", 0),
        ("px,py,pz,wind_x,wind_y,wind_z", 0),
        ("normal_x,normal_y,normal_z,pos_x,pos_y,pos_z", 3),
        ("x_std,y_std,z_std,east,north,elev", 3),
    ],
)
def test_another_vector_is_not_taken_for_the_place(tmp_path, header, first):
    table = np.random.default_rng(0).normal(size=(20, 6))
    np.savetxt(tmp_path / "a.csv", table, delimiter=",", header=header, comments="")
    np.testing.assert_array_equal(read_points(tmp_path / "a.csv"), table[:, first : first + 3])


def test_a_bin_may_have_reflectances_in_decibels(tmp_path):
    rng = np.random.default_rng(0)
    rows = np.c_[rng.normal(size=(300, 3)), rng.uniform(-20, 0, 300)].astype("<f4")
    rows.tofile(tmp_path / "a.bin")
    np.testing.assert_array_equal(read_points(tmp_path / "a.bin"), rows[:, :3])
