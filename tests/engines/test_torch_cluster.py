import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from twins import assert_agree, count_calls, every_odd_batch, needs, through_network

import pointtransfer as pt
from pointtransfer import engines
from pointtransfer.ops.neighbours import nearest, take
from pointtransfer.ops.sampling import farthest

pytestmark = needs("neighbours", "torch_cluster")
CHOICE = {"neighbours": "torch_cluster"}


def test_torch_cluster_does_the_work_only_when_chosen(monkeypatch):
    import torch_cluster

    calls = [count_calls(monkeypatch, torch_cluster, name) for name in ("knn", "fps")]
    points = torch.randn(2, 9, 3)
    assert_agree(lambda: [nearest(points, 1), farthest(points, 2)], CHOICE)
    assert calls == [["knn"], ["fps"]]


@given(st.integers(1, 200), st.integers(1, 40), st.sampled_from([1, 3, 64]), st.integers(0, 30))
def test_neighbours_agree_nearest_first(count, k, channels, asking):
    torch.manual_seed(count)
    points = torch.randn(3, count, channels, dtype=torch.float64)
    queries = torch.randn(3, asking, channels, dtype=torch.float64) if asking else None
    assert_agree(lambda: nearest(points, k, queries), CHOICE)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_samples_agree_at_every_count(dtype):
    torch.manual_seed(0)
    points = torch.randn(3, 50, 3, dtype=dtype)
    assert_agree(lambda: [farthest(points, count) for count in range(1, 55)], CHOICE)


@every_odd_batch
def test_odd_clouds_agree_but_for_the_order_of_ties(clouds):
    def distances():
        found = nearest(clouds, 20)
        assert (found.sort().values.diff() > 0).all()
        return (take(clouds, found) - clouds[:, :, None]).norm(dim=-1)

    assert_agree(lambda: [distances(), farthest(clouds, 30)], CHOICE)


@pytest.mark.parametrize("value", [torch.nan, torch.inf, 1e30])
def test_a_diverged_network_still_gets_valid_indices(value):
    torch.manual_seed(0)
    points = torch.randn(2, 50, 3)
    points[0, ::2] = value
    with engines.using(**CHOICE):
        found, picks = nearest(points, 30), farthest(points, 9)
    assert (found.shape, picks.shape) == ((2, 50, 30), (2, 9))
    assert all(index.min() >= 0 and index.max() < 50 for index in (found, picks))
    assert torch.equal(found[1:], nearest(points[1:], 30))


@pytest.mark.parametrize("name", ["dgcnn", "pointmlp", "pct"])
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("points", [17, 128])
def test_whole_networks_agree(name, training, points):
    def compute():
        torch.manual_seed(0)
        clouds = torch.randn(3, points, 3, dtype=torch.float64, requires_grad=True)
        return through_network(pt.build_backbone(name, width=0.25), clouds, training)

    assert_agree(compute, CHOICE)
