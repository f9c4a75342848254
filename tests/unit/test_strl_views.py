import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation
from scipy.stats import ks_2samp

from pointtransfer.ops.neighbours import take
from pointtransfer.transforms import strl_views as views
from pointtransfer.transforms.batch import Batch

either_order = pytest.mark.parametrize("boxes_last", [False, True])


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def view_of(batch, boxes_last):
    """A frame brings twice the points, where a shape is upsampled."""
    if not boxes_last:
        return views.shape_view(batch)
    xyz, origins = views.upsample(batch.points, views.neighbour_table(batch.points))
    normals = None if batch.normals is None else take(batch.normals, origins)
    return views.frame_view(batch_of(xyz.mT, normals))


def batch_of(points, normals=None):
    return Batch(points, torch.arange(len(points)), normals)


def slow_view(cloud, boxes_last, rng):
    """The ten steps in their stated order, with points really removed."""
    size = len(cloud)

    def box(points, cropping):
        for _ in range(10 if rng.random() < 0.5 else 0):
            s, a = rng.uniform(0.6, 1.1), rng.uniform(0.75, 1.33)
            sides = np.array([s, s * a, s / a]) if cropping else rng.uniform(0.3, 0.6, 3)
            start = rng.random(3) * (1 - sides)
            unit = (points - points.min(0)) / np.ptp(points, axis=0)
            left = points[((unit > start) & (unit < start + sides)).all(1) == cropping]
            if size <= len(left) < len(points):
                return left
        return points

    near = cdist(cloud[rng.integers(size, size=size)], cloud).argsort(1)[:, :10]
    points = np.concatenate([cloud, cloud[rng.permuted(near, axis=1)[:, :5]].mean(1)])
    points = points if boxes_last else box(points, True)
    points = points - points.mean(0)
    points = points / np.linalg.norm(points, axis=1).max()
    points = points if boxes_last else box(points, False)
    points = points * rng.uniform(0.8, 1.25)
    points = Rotation.from_euler("xyz", rng.normal(0, 0.06, 3).clip(-0.18, 0.18)).apply(points)
    points = points + rng.uniform(-0.1, 0.1, 3) * np.ptp(points, axis=0)
    points = points + rng.normal(0, 0.01, points.shape).clip(-0.05, 0.05)
    points = box(box(points, True), False) if boxes_last else points
    points[rng.random(len(points)) < rng.uniform(0, 0.875)] = points[0]
    return rng.permutation(points)[:size]


def measures(view):
    distinct = np.unique(view, axis=0)
    spacing = np.sort(cdist(distinct, distinct), axis=1)[:, :2].mean()
    radius = np.linalg.norm(view, axis=1).max()
    return [len(distinct), spacing, radius, *distinct.mean(0), *np.ptp(view, axis=0), *view[0]]


@either_order
def test_views_are_distributed_like_those_of_the_plain_steps(boxes_last):
    cloud = torch.rand(64, 3, dtype=torch.float64) ** 2 * torch.tensor([3, 1, 0.3]) + 5
    rng = np.random.default_rng(0)
    slow = [measures(slow_view(cloud.numpy(), boxes_last, rng)) for _ in range(800)]
    fast = view_of(batch_of(cloud.expand(800, -1, -1)), boxes_last).points.numpy()
    assert ks_2samp(slow, [measures(view) for view in fast], method="asymp").pvalue.min() > 1e-3


@pytest.mark.parametrize("size", [8, 30])
def test_a_new_point_averages_five_of_its_seeds_ten_nearest(size):
    points = torch.randn(2, size, 3, dtype=torch.float64)
    xyz, origins = views.upsample(points, views.neighbour_table(points))
    for cloud, grown, origin in zip(points, xyz.mT, origins, strict=True):
        assert torch.equal(grown[:size], cloud)
        assert origin[:size].tolist() == list(range(size))
        for point, seed in zip(grown[size:], origin[size:], strict=True):
            near = (cloud - cloud[seed]).norm(dim=1).argsort()[:10].tolist()
            means = cloud[torch.tensor(list(itertools.combinations(near, 5)))].mean(1)
            assert (means - point).norm(dim=1).min() < 1e-12


def test_normalising_ignores_removed_points():
    xyz, present = torch.randn(3, 3, 20), torch.rand(3, 20) < 0.5
    for cloud, kept, result in zip(xyz, present, views.normalise(xyz, present), strict=True):
        centred = cloud[:, kept] - cloud[:, kept].mean(1, keepdim=True)
        torch.testing.assert_close(result[:, kept], centred / centred.norm(dim=0).max())


def test_angles_are_clipped_gaussians():
    matrices = views.small_rotations(torch.empty(5000, dtype=torch.float64))
    angles = Rotation.from_matrix(matrices.numpy()).as_euler("xyz")
    assert angles.std(0) == pytest.approx([0.06] * 3, rel=0.05)
    assert abs(angles).max(0) == pytest.approx([0.18] * 3)


def test_a_shift_is_a_tenth_of_the_remaining_extents():
    xyz = torch.tensor([[0.0, 0, 0], [1, 2, 4], [50, 50, 50]]).T.expand(999, 3, 3)
    shifts = views.translate(xyz, torch.tensor([True, True, False]).expand(999, 3))[..., 0]
    assert shifts.amax(0).tolist() == pytest.approx([0.1, 0.2, 0.4], rel=0.02)
    assert shifts.amin(0).tolist() == pytest.approx([-0.1, -0.2, -0.4], rel=0.02)


def test_samples_are_distinct_present_and_equally_likely_in_every_place():
    picked = views.sample((torch.arange(12) % 3 > 0).expand(4000, -1), 6)
    assert picked.sort().values.diff().all()
    for place in picked.T:
        assert place.bincount().tolist() == pytest.approx([0, 500, 500] * 4, rel=0.15)


def test_dropped_points_become_the_first_one_present():
    picked = torch.arange(3, 1003).expand(500, -1)
    result = views.drop_out(picked, (torch.arange(1003) >= 2).expand(500, -1))
    assert ((result == picked) | (result == 2)).all()
    shares = (result == 2).float().mean(1).quantile(torch.tensor([0, 0.5, 1]))
    assert shares.tolist() == pytest.approx([0, 0.44, 0.875], abs=0.05)


@either_order
def test_normals_follow_their_points(boxes_last, monkeypatch):
    monkeypatch.setattr(views, "JITTER_LIMIT", 0)
    # Two distant sheets that face away from each other.
    side = torch.randint(2, (8, 200, 1)) * 2.0 - 1
    normals = side * torch.tensor([0.6, 0, 0.8])
    spread = torch.rand(8, 200, 2) @ torch.tensor([[0.8, 0, -0.6], [0, 1, 0]])
    view = view_of(batch_of(spread + normals, normals), boxes_last)
    torch.testing.assert_close(view.normals.norm(dim=-1), torch.ones(8, 200))
    for points, facing in zip(view.points, view.normals, strict=True):
        # Seen from any point, its own sheet is level and the other lies behind.
        heights = ((points[None] - points[:, None]) * facing[:, None]).sum(-1)
        same_sheet = facing @ facing.T > 0
        assert heights[same_sheet].abs().max() < 1e-4
        assert (heights[~same_sheet] < -0.5).all()


@given(st.integers(8, 40), st.sampled_from([torch.float32, torch.float64]), st.booleans())
def test_degenerate_clouds_give_finite_views(size, dtype, boxes_last):
    points = torch.randn(5, size, 3, dtype=dtype)
    points[0] = 0.25
    points[1, :, 2] = 0.7
    points[2, :, 1:] = 0
    points[3, 2:] = points[3, 0]
    points[4] *= 1e-30
    given_points = points.clone()
    view = view_of(batch_of(points), boxes_last)
    assert (view.points.shape, view.points.dtype) == (points.shape, dtype)
    assert view.points.isfinite().all()
    assert view.points[0].abs().max() <= 0.05
    assert torch.equal(points, given_points)


def test_a_seed_repeats_a_view_with_or_without_a_table():
    batch = batch_of(torch.randn(3, 50, 3))
    table = views.neighbour_table(batch.points)
    assert table.dtype == torch.int16
    torch.manual_seed(1)
    view = views.shape_view(batch)
    torch.manual_seed(1)
    assert torch.equal(views.shape_view(replace(batch, neighbours=table)).points, view.points)
    assert torch.equal(view.labels, batch.labels)


def test_a_table_made_for_more_points_is_refused():
    points = torch.randn(2, 30, 3)
    with pytest.raises(ValueError, match="2 clouds of 20 points"):
        views.shape_view(
            replace(batch_of(points[:, :20]), neighbours=views.neighbour_table(points))
        )


@either_order
def test_a_view_reads_no_value(boxes_last):
    points = torch.empty(2, 16, 3, device="meta")
    view = view_of(batch_of(points, points), boxes_last)
    assert view.points.is_meta
    assert view.points.shape == view.normals.shape == points.shape
