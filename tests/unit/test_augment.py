import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.spatial.transform import Rotation

from pointtransfer.config.schedules import Magnitudes
from pointtransfer.data.batches import into_batches
from pointtransfer.pretraining.strategy import two_views
from pointtransfer.transforms import augment, corrupt
from pointtransfer.transforms.batch import Batch


def batch_of(points, normals=None):
    return Batch(points, torch.arange(len(points)), normals)


def axes(count):
    return batch_of(torch.eye(3, dtype=torch.float64).expand(count, 3, 3))


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_a_crop_keeps_one_side_of_a_plane():
    points = torch.randn(3, 40, 3)
    cropped = augment.crop(batch_of(points), 0.5)
    for cloud, kept, seen in zip(points, cropped.kept, cropped.points, strict=True):
        assert len(kept.unique()) == 20
        assert torch.equal(cloud[kept], seen)
        side = torch.ones(40, 1).index_fill(0, kept, -1)
        rows = side * torch.cat([cloud, torch.ones(40, 1)], 1)
        assert linprog([0] * 4, rows.numpy(), [-1] * 40, bounds=(None, None)).success


def test_rotation_angles_fill_their_range_about_each_axis():
    matrices = augment.rotate(axes(2000), 45).points.mT
    angles = Rotation.from_matrix(matrices.numpy()).as_euler("xyz", degrees=True)
    assert angles.min(0) == pytest.approx([-45] * 3, abs=0.5)
    assert angles.max(0) == pytest.approx([45] * 3, abs=0.5)


def test_a_turn_about_the_vertical_keeps_heights():
    turned = augment.rotate(axes(500), 180, axes="z").points
    torch.testing.assert_close(turned[..., 2], axes(500).points[..., 2])
    assert torch.atan2(turned[:, 0, 1], turned[:, 0, 0]).abs().max() > 0.99 * math.pi


@pytest.mark.parametrize("per_axis", [False, True])
def test_each_shape_draws_its_own_scale(per_axis):
    factors = augment.scale(axes(1000), 0.8, 1.25, per_axis).points.diagonal(dim1=1, dim2=2)
    assert (factors.min().item(), factors.max().item()) == pytest.approx((0.8, 1.25), abs=0.01)
    assert bool((factors[:, 0] != factors[:, 1]).all()) == per_axis


@pytest.mark.parametrize(
    "change",
    [
        lambda b: two_views(b, Magnitudes()),
        corrupt.distort,
        lambda b: augment.scale(b, 0.5, 2, per_axis=True),
    ],
)
def test_normals_stay_normal_to_their_plane(change):
    normal = torch.nn.functional.normalize(torch.randn(4, 1, 3), dim=-1)
    points = torch.randn(4, 30, 3)
    points -= (points * normal).sum(-1, keepdim=True) * normal
    changed = change(batch_of(points, normal.expand_as(points)))
    along = changed.points - changed.points[:, :1]
    assert (along * changed.normals).sum(-1).abs().max() < 1e-4
    torch.testing.assert_close(changed.normals.norm(dim=-1), torch.ones(changed.points.shape[:2]))


@given(st.integers(2, 200), st.integers(2, 40))
def test_batches_hold_every_shape_once_and_none_alone(count, size):
    order = torch.randperm(count)
    batches = into_batches(order, size)
    assert torch.equal(torch.cat(batches), order)
    assert all(len(batch) == size for batch in batches[:-1])
    assert 2 <= len(batches[-1]) <= size + 1


def test_a_distortion_draws_one_to_three_of_five_transforms():
    corners = torch.cat([torch.zeros(1, 3), torch.eye(3)]).expand(5000, 4, 3)
    moved = corrupt.distort(batch_of(corners)).points
    shifted = moved[:, 0].any(-1)
    only_shifted = shifted & (moved - moved[:, :1] - corners).abs().amax((1, 2)).lt(1e-6)
    mirrored = torch.linalg.det(moved[:, 1:] - moved[:, :1]) < 0
    assert shifted.float().mean().item() == pytest.approx(2 / 5, abs=0.02)
    assert mirrored.float().mean().item() == pytest.approx(2 / 5 / 2, abs=0.02)
    # Alone, or with a reflection that flips no axis.
    assert only_shifted.float().mean().item() == pytest.approx(1 / 15 + 1 / 240, abs=0.01)


def test_holes_are_local_and_take_a_tenth_to_a_half():
    line = torch.arange(200.0)[None, :, None].expand(500, 200, 3)
    masked = corrupt.holes(line)
    assert (masked.sum(1).min().item(), masked.sum(1).max().item()) == pytest.approx(
        (20, 99), abs=1
    )
    runs = masked[:, 0].int() + (masked.int().diff() == 1).sum(1)
    assert set(runs.tolist()) == set(range(1, 8))
    kept = corrupt.survivors(masked, 100)
    assert not masked.gather(1, kept).any()
    assert (kept.sort().values.diff() > 0).all()
