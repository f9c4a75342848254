"""What is measured of scenes: their spacing, their areas, and their points' features."""

import numpy as np
import pytest

from pointtransfer.data.rooms.prepared import Cloud
from pointtransfer.data.rooms.spacing import block_for, voxel_for
from pointtransfer.data.rooms.tiles import areas_of
from pointtransfer.tasks.segmentation.features import features_of
from pointtransfer.transforms.scene_points import SCALING, turned


def corner(count=600):
    """A floor, and then a wall, each of side 1."""
    xyz = np.random.default_rng(0).random((2 * count, 3))
    xyz[:count, 2] = xyz[count:, 0] = 0
    return Cloud(xyz, np.full((2 * count, 3), 90, np.uint8), {"intensity": xyz[:, 1]})


@pytest.mark.parametrize("unit", [0.001, 1, 1000])
def test_sizes_follow_the_density_in_any_unit(unit):
    ground = np.random.default_rng(0).random((20_000, 3)) * [70, 70, 0] * unit  # 4 a unit square
    assert block_for([ground]) == 20 * unit
    reach = np.sqrt(10 / 4 / np.pi)
    assert voxel_for([ground / (20 * unit)]) == pytest.approx(reach / 20, rel=0.1)


@pytest.mark.parametrize("count", [2, 5, 16])
def test_areas_share_the_labelled_points_and_do_not_overlap(count):
    ground = np.random.default_rng(count).random((2000, 2)) * [3, 1]
    is_labelled = ground[:, 0] < 1
    areas = areas_of(ground, count, is_labelled)
    assert sorted(np.concatenate(areas)) == list(range(2000)) and len(areas) == count
    for rows in areas:
        assert is_labelled[rows].sum() == pytest.approx(is_labelled.sum() / count, abs=2)
        inside = (ground >= ground[rows].min(0)) & (ground <= ground[rows].max(0))
        assert inside.all(1).sum() == len(rows)


def test_leaving_out_an_input_gives_the_features_without_it():
    both = features_of(corner(), 0.1, ["colour", "intensity"])
    for inputs in ([], ["intensity"]):
        np.testing.assert_array_equal(both.of(inputs), features_of(corner(), 0.1, inputs).values)


@pytest.mark.parametrize("count", [1, 2, 20])
def test_a_tile_of_a_few_points_has_every_feature(count):
    few = features_of(corner().at(slice(count)), 0.1, ["colour"])
    assert few.inputs.tolist() == features_of(corner(20), 0.1, ["colour"]).inputs.tolist()
    assert np.isfinite(few.values).all()


def test_smoothing_mends_scattered_mistakes_and_keeps_the_edge():
    features, truth = features_of(corner(), 0.05, []), np.arange(1200) // 600
    noisy = truth ^ (np.random.default_rng(1).random(1200) < 0.3)
    shares = features.smoothed(np.eye(2)[noisy[features.standing]], 30)
    np.testing.assert_allclose(shares.sum(1), 1, atol=1e-4)
    assert (shares.argmax(1)[features.places] == truth).mean() > 0.95


def test_turning_keeps_shapes_and_the_vertical():
    for seed in range(10):
        axes = turned(np.eye(3), np.random.default_rng(seed))
        np.testing.assert_allclose(axes @ axes.T, np.eye(3) * axes[2, 2] ** 2, atol=1e-6)
        assert abs(axes[2, 2] - 1) <= SCALING
