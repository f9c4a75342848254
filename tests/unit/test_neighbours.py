import torch
from hypothesis import given
from hypothesis import strategies as st

from pointtransfer.ops.neighbours import nearest


def assert_nearest(points, k):
    found = nearest(points, k)
    distances = (points[:, :, None] - points[:, None]).double().norm(dim=-1)
    expected = distances.sort().values[..., :k]
    torch.testing.assert_close(distances.gather(2, found).sort().values, expected)
    assert (found.sort().values.diff() > 0).all()


@given(st.integers(1, 300), st.integers(1, 80), st.integers(1, 9), st.booleans())
def test_neighbours_match_a_full_sort(count, k, channels, ties):
    torch.manual_seed(count)
    points = torch.randn(2, count, channels, dtype=torch.float64)
    assert_nearest(points.round() if ties else points, k)


def test_equal_points_have_distinct_neighbours(engine):
    assert_nearest(torch.ones(2, 100, 3), 20)


def test_a_cloud_larger_than_a_tile(engine):
    torch.manual_seed(0)
    assert_nearest(torch.randn(1, 1000, 3, dtype=torch.float64), 20)


def test_map_coordinates_do_not_cost_neighbours(engine):
    line = torch.arange(50.0).square()[None, :, None].expand(1, 50, 3) / 64
    assert_nearest(line + 100_000, 3)
