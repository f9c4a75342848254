import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import plain_networks
from pointtransfer.ops.neighbours import nearest, within
from pointtransfer.ops.sampling import farthest, interpolate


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


@given(st.integers(513, 2500), st.sampled_from([1, 20, 64, 70]), st.sampled_from([0, 2, 1e6]))
def test_far_boxes_hide_no_neighbour(count, k, grid):
    torch.manual_seed(count)
    points, queries = torch.randn(1, count, 3) ** 3, 3 * torch.randn(1, 50, 3)
    points = (points * grid).round() / max(grid, 1)  # all equal, many ties, or none
    queries = torch.cat([queries, points[:, :50]], 1)
    found, distances = nearest(points, k, queries), torch.cdist(queries.double(), points.double())
    torch.testing.assert_close(
        distances.gather(2, found), distances.sort().values[..., :k], rtol=1e-5, atol=1e-5
    )
    assert (found.sort().values.diff() > 0).all()


@pytest.mark.parametrize("count", [30, 900])
@pytest.mark.parametrize("channels", [3, 5])
@pytest.mark.parametrize("odd", [torch.nan, torch.inf, 1e30])
def test_odd_values_give_indices_in_range(count, channels, odd):
    points = torch.randn(2, count, channels)
    points[0, ::3, 1], points[1] = odd, odd
    found = nearest(points, 20)
    assert found.min() >= 0 and found.max() < count


def test_map_coordinates_do_not_cost_neighbours(engine):
    line = torch.arange(50.0).square()[None, :, None].expand(1, 50, 3) / 64
    assert_nearest(line + 100_000, 3)


def test_queries_search_their_own_cloud(engine):
    torch.manual_seed(0)
    points, queries = torch.randn(3, 90, 3).double(), torch.randn(3, 7, 3).double()
    assert torch.equal(nearest(points, 5, queries), plain_networks.neighbours(queries, points, 5))


def test_sampling_takes_the_farthest_point_each_time(engine):
    torch.manual_seed(0)
    points = torch.randn(3, 60, 3, dtype=torch.float64)
    assert torch.equal(farthest(points, 30), plain_networks.farthest(points, 30))


def test_interpolation_weighs_three_points_by_inverse_squared_distance(engine):
    coarse = torch.tensor([[[1.0, 0, 0], [0, 2, 0], [0, 0, -2], [9, 9, 9]]])
    rows, fine = torch.tensor([[[6.0], [12], [0], [100]]]), torch.tensor([[[0.0, 0, 0], [9, 9, 9]]])
    torch.testing.assert_close(interpolate(rows, coarse, fine), torch.tensor([[[6.0], [100]]]))


@pytest.mark.parametrize(("count", "k"), [(1, 3), (64, 5), (200, 1), (200, 16), (5, 9)])
def test_a_radius_search_takes_the_first_points_inside(engine, count, k):
    torch.manual_seed(0)
    points, queries = torch.randn(2, count, 3), torch.randn(2, 30, 3)
    for cloud, asking, groups in zip(points, queries, within(points, 0.9, k, queries), strict=True):
        for query, group in zip(asking, groups, strict=True):
            inside = [i for i, point in enumerate(cloud) if (point - query).norm() < 0.9] or [-1]
            assert group.tolist() == (inside + inside[:1] * k)[:k]
