import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pointtransfer.core.errors import UserError
from pointtransfer.data import normals
from pointtransfer.data.normals import estimate_normals, write_normals
from pointtransfer.data.prepare import prepare
from pointtransfer.data.prepared import Prepared
from pointtransfer.ops.kd_tree import build_tree, nearest
from pointtransfer.ops.planes import plane_normals


def slow_normals(xyz, k):
    found = []
    for point in xyz:
        near = xyz[np.argsort(np.linalg.norm(xyz - point, axis=1))[:k]]
        found.append(np.linalg.svd(near - near.mean(axis=0))[2][-1])
    return np.array(found)


def assert_parallel(ours, theirs):
    np.testing.assert_allclose(np.abs((ours * theirs).sum(axis=1)), 1, atol=1e-6)


@pytest.mark.parametrize(("count", "k", "offset"), [(200, 30, 0), (200, 5, 5e6), (10, 30, 0)])
def test_agrees_with_the_definition(monkeypatch, count, k, offset):
    monkeypatch.setattr(normals, "POINTS_AT_ONCE", 64)
    xyz = np.random.default_rng(0).normal(size=(count, 3))
    assert_parallel(estimate_normals(xyz + offset, k), slow_normals(xyz, k))


CLOUDS = {
    "blob": lambda rng, n: rng.normal(size=(n, 3)),
    "lattice": lambda rng, n: rng.integers(0, 5, (n, 3)).astype(float),
    "flat": lambda rng, n: rng.normal(size=(n, 2)) @ rng.normal(size=(2, 3)),
    "straight": lambda rng, n: np.sort(rng.random(n))[:, None] * rng.normal(size=3),
    "ribbon": lambda rng, n: (rng.normal(size=(n, 3)) * [1, 1e-4, 1e-8]) @ rng.normal(size=(3, 3)),
    "uneven": lambda rng, n: rng.normal(size=(n, 3)) * 10.0 ** rng.integers(-9, 9, (n, 1)),
    "far": lambda rng, n: rng.normal(size=(n, 3)) + 1e9,
    "one point": lambda rng, n: np.ones((n, 3)),
}


@pytest.mark.parametrize("kind", CLOUDS)
@pytest.mark.parametrize(("count", "k"), [(1, 1), (32, 32), (33, 3), (400, 30), (300, 170)])
def test_the_tree_finds_the_nearest(kind, count, k):
    xyz = CLOUDS[kind](np.random.default_rng(count), count)
    tree = build_tree(xyz)
    found = tree.order[nearest(tree, range(count), k)]
    squares = ((xyz[tree.order, None] - xyz) ** 2).sum(axis=2)
    assert all(len(set(row)) == k for row in found)
    ours = np.sort(np.take_along_axis(squares, found, axis=1))
    np.testing.assert_allclose(ours, np.sort(squares)[:, :k], rtol=1e-14)


@pytest.mark.parametrize("kind", CLOUDS)
@pytest.mark.parametrize("k", [3, 4, 30])
def test_no_direction_varies_less_than_the_normal(kind, k):
    rng = np.random.default_rng(k)
    xyz, sets = CLOUDS[kind](rng, 500), rng.integers(0, 500, (2000, k))
    found = plane_normals(xyz.T.copy(), sets)
    around = xyz[sets] - xyz[sets[:, :1]]
    around -= around.mean(axis=1, keepdims=True)
    scatter = around.transpose(0, 2, 1) @ around
    values = np.linalg.eigvalsh(scatter)
    residual = np.einsum("nij,nj->ni", scatter, found) - values[:, :1] * found
    assert (np.abs(residual) <= 1e-13 * values[:, 2:]).all()
    np.testing.assert_allclose(np.linalg.norm(found, axis=1), 1)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_change_nothing(unit):
    xyz = np.random.default_rng(0).normal(size=(100, 3))
    assert_parallel(estimate_normals(xyz * unit), estimate_normals(xyz))


def test_repeats_and_workers_change_nothing(monkeypatch):
    monkeypatch.setattr(normals, "POINTS_AT_ONCE", 64)
    xyz = np.random.default_rng(0).normal(size=(300, 3))
    xyz[:40, 0] = 0.0
    repeated = np.asfortranarray(np.concatenate([xyz, np.where(xyz == 0, -0.0, xyz)]))
    expected = np.tile(estimate_normals(xyz), (2, 1))
    np.testing.assert_array_equal(estimate_normals(repeated, workers=3), expected)


@given(arrays(float, st.tuples(st.integers(1, 40), st.just(3)), elements=st.integers(0, 2)))
def test_degenerate_clouds_give_unit_vectors(xyz):
    np.testing.assert_allclose(np.linalg.norm(estimate_normals(xyz), axis=1), np.ones(len(xyz)))


@pytest.mark.parametrize(
    ("xyz", "k", "cause"),
    [
        (np.ones((3, 9)), 30, "shape"),
        (np.ones((0, 3)), 30, "shape"),
        (np.full((9, 3), np.nan), 30, "finite"),
        (np.ones((9, 3)), 2, "k is 2"),
    ],
)
def test_bad_input_is_explained(xyz, k, cause):
    with pytest.raises(UserError, match=cause):
        estimate_normals(xyz, k)


def test_written_normals_ignore_filler(tmp_path):
    sizes = (40, 200)
    (tmp_path / "raw/a").mkdir(parents=True)
    for row, size in enumerate(sizes):
        np.save(tmp_path / f"raw/a/{row}.npy", np.random.default_rng(row).normal(size=(size, 3)))
    prepare(tmp_path / "raw", tmp_path / "out", points=200)
    write_normals(tmp_path / "out", tmp_path / "normals.npy", k=10, workers=2)
    written, points = np.load(tmp_path / "normals.npy"), Prepared.open(tmp_path / "out").points
    assert (written.shape, written.dtype) == (points.shape, np.float32)
    for row, size in enumerate(sizes):
        assert_parallel(written[row], np.resize(slow_normals(points[row, :size], 10), (200, 3)))
