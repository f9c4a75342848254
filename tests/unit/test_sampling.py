import numpy as np
import pytest

from pointtransfer.data import sampling
from pointtransfer.io.geometry import Shape


def test_a_surface_is_sampled_evenly_by_area():
    corners = np.array([[0.0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [3, 0, 1], [0, 1, 1]])
    mesh = Shape(corners, np.arange(6).reshape(2, 3))
    xyz = sampling.sample(mesh, 40_000, np.random.default_rng(0))
    small = xyz[xyz[:, 2] == 0]
    assert len(small) / len(xyz) == pytest.approx(1 / 4, abs=0.01)
    assert small.min() >= 0 and small.sum(axis=1).max() <= 1
    assert np.mean(small.sum(axis=1) < 0.5) == pytest.approx(1 / 4, abs=0.02)


@pytest.mark.parametrize("count", [50, 100, 200])
def test_a_cloud_is_shuffled_without_repeats(count):
    cloud = Shape(np.arange(300.0).reshape(100, 3))
    x = sampling.sample(cloud, count, np.random.default_rng(0))[:, 0]
    assert len(set(x)) == len(x) == min(count, 100)
    assert (np.diff(x) < 0).any()


@pytest.mark.parametrize("up", "xyz")
def test_up_goes_to_z_without_mirroring(up):
    axes = sampling.turn_upright(np.eye(3), up)
    assert axes["xyz".index(up)].tolist() == [0, 0, 1]
    assert np.linalg.det(axes) == pytest.approx(1)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 5e6), (1e-200, 0), (1e200, 0)])
def test_normalising_ignores_place_and_size(scale, offset):
    xyz = np.random.default_rng(0).random((50, 3))
    centred = xyz - xyz.mean(axis=0)
    expected = centred / max(np.linalg.norm(point) for point in centred)
    np.testing.assert_allclose(sampling.normalise(xyz * scale + offset), expected, atol=1e-8)
