import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from pointtransfer.cells import transfer
from pointtransfer.tasks.classification.robustness import corrupting
from pointtransfer.transforms import corruptions
from pointtransfer.transforms.corruptions import CORRUPTIONS


@pytest.fixture
def spheres():
    torch.manual_seed(0)
    return torch.nn.functional.normalize(torch.randn(24, 1024, 3), dim=2)


def as_set(cloud):
    return set(map(tuple, cloud.tolist()))


def test_planning_knows_each_corruption():
    assert tuple(CORRUPTIONS) == transfer.CORRUPTIONS


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("drop_global", [768, 640, 512, 384, 256]),
        ("drop_local", [924, 824, 724, 624, 524]),
        ("add_global", [1034, 1044, 1054, 1064, 1074]),
        ("add_local", [1124, 1224, 1324, 1424, 1524]),
    ],
)
def test_points_come_and_go_in_the_published_numbers(spheres, name, sizes):
    for level, size in enumerate(sizes, start=1):
        before, after = as_set(spheres[0]), as_set(CORRUPTIONS[name](spheres[:2], level)[0])
        assert len(after) == size
        assert after < before if size < 1024 else before < after


@given(st.sampled_from([*CORRUPTIONS]), st.integers(1, 5), st.integers(8, 40), st.booleans())
def test_any_small_cloud_stays_usable(name, level, count, is_one_point):
    cloud = torch.zeros(2, count, 3) if is_one_point else torch.rand(2, count, 3) - 0.5
    corrupted = CORRUPTIONS[name](cloud, level)
    assert corrupted.isfinite().all()
    assert 8 <= corrupted.shape[1] <= 1.5 * count + 1


def test_the_magnitudes_are_the_published_ones(spheres):
    assert (corruptions.jitter(spheres, 3) - spheres).std().item() == pytest.approx(0.03, rel=0.02)
    axes = torch.cat([torch.eye(3), -torch.eye(3)]).expand(3000, 6, 3)
    turns = Rotation.from_matrix(corruptions.rotate(axes, 5)[:, :3].double().numpy())
    assert np.abs(turns.as_euler("xyz", degrees=True)).max(0) == pytest.approx([30] * 3, abs=0.2)
    lengths = corruptions.scale(axes, 1).norm(dim=2)
    torch.testing.assert_close(lengths.amax(1), torch.ones(3000))
    assert lengths.min().item() == pytest.approx(1 / 1.6**2, abs=0.015)
    radii = corruptions.add_global(spheres, 5)[:, 1024:].norm(dim=2)
    assert radii.max() <= 1
    assert (radii < 0.5 ** (1 / 3)).float().mean().item() == pytest.approx(0.5, abs=0.05)


def test_local_changes_are_one_to_seven_clusters(spheres):
    torch.manual_seed(0)
    line = torch.zeros(200, 1024, 3)
    line[..., 0] = torch.arange(1024)
    kept = corruptions.drop_local(line, 1)[..., 0].sort().values
    holes = (torch.nn.functional.pad(kept + 1, (1, 0)).diff() > 1).sum(1) + (kept[:, -1] < 1023)
    assert set(holes.tolist()) == set(range(1, 8))
    added = corruptions.add_local(spheres, 5)[:, 1024:]
    assert added.norm(dim=2).max() <= 1
    spread = corruptions.add_local(torch.zeros(300, 1024, 3), 5)[:, 1024:].std((1, 2))
    assert 0.07 < spread.min() < 0.085 and 0.115 < spread.max() < 0.13


def test_every_model_sees_the_same_draws_and_each_batch_others(spheres):
    first, second = corrupting("jitter", 2), corrupting("jitter", 2)
    batches = [first(spheres), first(spheres)]
    torch.manual_seed(5)
    assert torch.equal(second(spheres), batches[0])
    torch.rand(9)  # as a network might
    assert torch.equal(second(spheres), batches[1])
    assert not torch.equal(*batches)
