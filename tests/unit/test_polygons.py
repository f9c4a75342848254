import struct

import numpy as np
import pytest
from matplotlib.path import Path as Outline
from scipy.spatial.transform import Rotation

from pointtransfer.io.formats import read_shape
from pointtransfer.io.polygons import MOST_CONCAVE_CORNERS, triangulate

ELL = np.array([[2, 1, 0], [1, 1, 0], [1, 2, 0], [0, 2, 0], [0, 0, 0], [2, 0, 0]], float)
DART = np.array([[0, 0, 0], [2, 1, 0], [4, 0, 0], [2, 3, 0]], float)


def areas(vertices, triangles):
    a, b, c = vertices[triangles.T]
    return np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2


def ring(radii):
    angles = np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
    return np.c_[radii * np.cos(angles), radii * np.sin(angles), 0 * radii]


@pytest.mark.parametrize("seed", range(20))
def test_triangles_cover_a_concave_polygon_and_nothing_else(seed):
    rng = np.random.default_rng(seed)
    flat = ring(rng.uniform(0.2, 1, rng.integers(5, 40)))[:: rng.choice([1, -1])]
    vertices = Rotation.random(random_state=seed).apply(flat) + 1000
    triangles = triangulate([range(len(flat))], vertices)
    shoelace = abs(np.cross(flat, np.roll(flat, 1, axis=0))[:, 2].sum()) / 2
    assert areas(vertices, triangles).sum() == pytest.approx(shoelace)
    assert Outline(flat[:, :2]).contains_points(flat[triangles].mean(axis=1)[:, :2]).all()


def test_a_hole_that_a_slit_reaches_stays_open():
    square = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]], float)
    vertices = np.r_[2 * square, square]
    assert areas(vertices, triangulate([[0, 1, 2, 3, 0, 4, 7, 6, 5, 4]], vertices)).sum() == 12


def test_convex_polygons_stay_fans_however_they_are_rounded():
    straight = [[0, 0, 0], [1, 0.333334, 0], [3, 1, 0], [0, 3, 0]]
    for vertices in (ring(np.ones(50)), np.array(straight)):
        fan = [[0, i, i + 1] for i in range(1, len(vertices) - 1)]
        assert triangulate([range(len(vertices))], vertices).tolist() == fan


def test_a_huge_concave_face_is_refused():
    vertices = ring(np.resize([1, 0.5], MOST_CONCAVE_CORNERS + 2))
    with pytest.raises(ValueError, match="export the mesh as triangles"):
        triangulate([range(len(vertices))], vertices)


def mesh_file(name, vertices, faces):
    def lines(rows, start=""):
        return "".join(start + " ".join(map(str, row)) + "\n" for row in rows)

    counted = [[len(face), *face] for face in faces]
    if name == "a.obj":
        return (lines(vertices, "v ") + lines([[i + 1 for i in f] for f in faces], "f ")).encode()
    if name == "a.off":
        return f"OFF\n{len(vertices)} {len(faces)} 0\n{lines(vertices)}{lines(counted)}".encode()
    axes = "".join(f"property double {axis}\n" for axis in "xyz")
    header = (
        f"ply\nformat {name[:-4]} 1.0\nelement vertex {len(vertices)}\n{axes}"
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    if name == "ascii.ply":
        return (header + lines(vertices) + lines(counted)).encode()
    packed = b"".join(struct.pack(f"<B{row[0]}i", *row) for row in counted)
    return header.encode() + vertices.tobytes() + packed


@pytest.mark.parametrize("name", ["a.obj", "a.off", "ascii.ply", "binary_little_endian.ply"])
@pytest.mark.parametrize(
    ("faces", "area"),
    [
        ([range(6)], 3),
        ([range(6, 10)], 4),
        ([range(6, 10), [7, 8, 9, 6]], 8),
        ([[3, 4, 5], range(6), range(6, 10)], 9),
    ],
)
def test_every_mesh_format_keeps_to_its_concave_faces(tmp_path, name, faces, area):
    (tmp_path / name).write_bytes(mesh_file(name, np.r_[ELL, DART], faces))
    shape = read_shape(tmp_path / name)
    assert areas(shape.vertices, shape.triangles).sum() == area
