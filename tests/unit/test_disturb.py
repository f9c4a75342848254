import pytest
import torch

from pointtransfer.transforms.disturb import KINDS, disturb


@pytest.fixture
def points():
    torch.manual_seed(0)
    return torch.rand(20, 400, 3) - 0.5


@pytest.mark.parametrize("kind", ["crop", "cutout"])
def test_a_box_decides_which_points_become_copies_of_the_rest(points, kind):
    for cloud, result in zip(points, disturb(points, kind), strict=True):
        left = (cloud == result).all(1)
        assert 200 <= left.sum() < 400
        assert torch.equal(result.unique(dim=0), cloud[left].unique(dim=0))
        inside = left if kind == "crop" else ~left
        low, high = cloud[inside].aminmax(dim=0)
        assert torch.equal(((cloud >= low) & (cloud <= high)).all(1), inside)


def test_jitter_is_small(points):
    moves = disturb(points, "jitter") - points
    assert moves.std() == pytest.approx(0.01, rel=0.03)
    assert moves.abs().max() < 0.0501


def test_noise_replaces_a_twentieth_with_points_from_the_cube(points):
    result = disturb(points, "noise")
    replaced = (result != points).any(-1)
    assert replaced.sum(1).tolist() == [20] * 20
    assert len(replaced.unique(dim=0)) == 20
    assert [*result[replaced].aminmax()] == pytest.approx([-1, 1], abs=0.02)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_few_equal_points_stay_finite(kind, dtype):
    result = disturb(torch.zeros(2, 8, 3, dtype=dtype), kind)
    assert (result.shape, result.dtype) == ((2, 8, 3), dtype)
    assert result.isfinite().all()


@pytest.mark.parametrize("kind", KINDS)
def test_a_disturbance_reads_no_value(kind):
    assert disturb(torch.empty(2, 40, 3, device="meta"), kind).shape == (2, 40, 3)


def test_an_unknown_kind_lists_the_known_ones(points):
    with pytest.raises(ValueError, match="cutout, crop, jitter, noise"):
        disturb(points, "blur")
