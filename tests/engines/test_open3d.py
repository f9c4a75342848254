import numpy as np
import pytest
from twins import count_calls, every_odd_batch, needs

from pointtransfer import engines
from pointtransfer.core.errors import UserError
from pointtransfer.data.normals import estimate_normals, write_normals
from pointtransfer.data.prepare import prepare

pytestmark = needs("normals", "open3d")
with_open3d = engines.using(normals="open3d")  # as a decorator


def assert_parallel(ours, theirs):
    np.testing.assert_allclose(np.abs((ours * theirs).sum(-1)), 1, atol=1e-6)


@pytest.mark.parametrize(("count", "k"), [(3, 30), (10, 30), (500, 3), (2000, 30)])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 5e6), (1e-6, 0)])
@pytest.mark.parametrize("repeats", [1, 3])
def test_normals_agree_but_for_their_sign(count, k, scale, offset, repeats):
    xyz = np.tile(np.random.default_rng(0).normal(size=(count, 3)), (repeats, 1)) * scale + offset
    assert_parallel(with_open3d(estimate_normals)(xyz, k), estimate_normals(xyz, k))


@every_odd_batch
def test_odd_clouds_give_unit_vectors(clouds):
    normals = with_open3d(estimate_normals)(clouds[0].numpy())
    np.testing.assert_allclose(np.linalg.norm(normals, axis=1), np.ones(clouds.shape[1]))


@pytest.mark.parametrize("count", [2, 50])
def test_the_normals_of_a_line_cross_it(count):
    along = np.array([1.0, 2, 3])
    normals = with_open3d(estimate_normals)(np.arange(count)[:, None] * along)
    np.testing.assert_allclose(normals @ along, 0, atol=1e-6)


def test_bad_input_is_explained():
    with pytest.raises(UserError, match="finite"):
        with_open3d(estimate_normals)(np.full((9, 3), np.nan))


def test_worker_threads_use_open3d_and_write_the_same_normals(tmp_path, monkeypatch):
    import open3d

    calls = count_calls(monkeypatch, open3d.geometry.PointCloud, "estimate_normals")
    (tmp_path / "raw/a").mkdir(parents=True)
    for row, size in enumerate((40, 200)):
        np.save(tmp_path / f"raw/a/{row}.npy", np.random.default_rng(row).normal(size=(size, 3)))
    prepare(tmp_path / "raw", tmp_path / "out", points=200)
    write_normals(tmp_path / "out", tmp_path / "ours.npy", k=10, workers=2)
    with_open3d(write_normals)(tmp_path / "out", tmp_path / "theirs.npy", k=10, workers=2)
    assert len(calls) == 2
    assert_parallel(np.load(tmp_path / "ours.npy"), np.load(tmp_path / "theirs.npy"))
