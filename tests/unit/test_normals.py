import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pointtransfer.data import normals
from pointtransfer.data.normals import estimate_normals, write_normals
from pointtransfer.data.prepare import prepare
from pointtransfer.data.prepared import Prepared
from pointtransfer.errors import UserError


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
