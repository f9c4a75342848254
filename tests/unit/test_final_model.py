"""The parts of a final model: folds, measures, heads and votes."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from pointtransfer import UserError
from pointtransfer.cli.init_datasets import look_at
from pointtransfer.cli.init_features import features_in
from pointtransfer.data.measures import measure
from pointtransfer.io.geometry import Shape, cloud_from_array
from pointtransfer.tasks.classification import heads
from pointtransfer.tasks.classification.classifier import vote
from pointtransfer.tasks.classification.descriptors import describe
from pointtransfer.tasks.classification.folds import NO_FOLD, assign_folds, is_clearly_behind
from pointtransfer.tasks.classification.units import require_same_units

RNG = np.random.default_rng(0)
CLOUD = RNG.normal(size=(200, 3)) * [3, 1, 2]


@settings(max_examples=30)
@given(st.lists(st.integers(0, 30), min_size=1, max_size=60), st.integers(2, 6))
def test_a_family_stays_in_one_fold_and_no_fold_takes_a_whole_class(families, count):
    families = np.array(families)
    labels = families % 4
    folds = assign_folds(labels, families, count)
    assert all(len(set(folds[families == one])) == 1 for one in families)
    for label in labels:
        own, has_one = set(folds[labels == label]), len(set(families[labels == label])) == 1
        assert own == {NO_FOLD} if has_one else len(own) > 1 and NO_FOLD not in own


def test_folds_are_stratified():
    labels = np.repeat([0, 1, 2], [50, 12, 3])
    folds = assign_folds(labels, RNG.permutation(65), 5)
    assert all(np.ptp(np.bincount(folds[labels == n], minlength=5)) <= 1 for n in range(3))
    assert np.bincount(folds).tolist() == [13] * 5


def test_rooms_that_hold_several_classes_are_all_scored():
    labels, rooms = np.array([0, 1, 2, 1, 2, 0, 2, 0, 1]), np.repeat([5, 6, 7], 3)
    assert assign_folds(labels, rooms, 3).tolist() == (rooms - 5).tolist()


def test_mistakes_on_one_object_stop_no_candidate():
    right, leader = np.arange(40) >= 8, np.ones(40, bool)
    assert is_clearly_behind(right, leader, np.arange(40))
    assert not is_clearly_behind(right, leader, np.arange(40) // 8)
    assert not is_clearly_behind(leader, right, np.arange(40))


def test_the_ridge_solves_its_weighted_normal_equations():
    labels = np.repeat([0, 1, 2], [20, 6, 4])
    blocks = [RNG.normal(size=(30, 40)) + 5, 1000 * RNG.normal(size=(30, 2)), np.ones((30, 1))]
    scales = np.hstack([w * heads._scales(b) for b, w in zip(blocks, (1, 0.7, 1), strict=True)])
    rows = np.c_[np.hstack(blocks) * scales, np.ones(30)]
    assert rows[:, :40].var(0).sum() == pytest.approx(1) and not rows[:, 42].any()
    weighted = rows.T * 10 / np.bincount(labels)[labels]
    penalty = np.diag([heads.PENALTY] * 43 + [0])
    scores = rows @ np.linalg.solve(weighted @ rows + penalty, weighted @ np.eye(3)[labels])
    head = heads.fit_ridge(blocks, (1, 0.7, 1), labels, 3)
    found = np.hstack(blocks) @ head.weights.T + head.biases
    assert found == pytest.approx(heads.SHARPNESS * scores, abs=1e-4)


def test_size_follows_the_scale_and_ignores_the_heading_and_place():
    moved = Rotation.from_euler("z", 40, degrees=True).apply(CLOUD) * 1000 + 5e5
    plain, other = (measure(Shape(one), ["size"], "z")["size"] for one in (CLOUD, moved))
    assert other - plain == pytest.approx([np.log(1000)] * 6, abs=1e-5)
    assert np.exp(plain[4]) == pytest.approx(np.ptp(CLOUD[:, 2]))
    lying = Shape(CLOUD[:, [0, 2, 1]] * [1, 1, -1])
    assert measure(lying, ["size"], "y")["size"] == pytest.approx(plain)


def test_flat_and_straight_clouds_have_finite_features():
    clouds = np.array([CLOUD, CLOUD * [1, 1, 0], CLOUD * [0, 0, 1]])
    assert np.isfinite(describe(clouds)).all() and describe(clouds).shape == (3, 89)
    assert all(np.isfinite(measure(Shape(one), ["size"], "z")["size"]).all() for one in clouds)


def test_a_last_unnamed_column_is_never_read_as_a_feature():
    labelled = np.c_[CLOUD, RNG.integers(0, 256, (200, 3)), np.ones(200)]
    assert measure(cloud_from_array(labelled[:, :6]), ["colour"], "z")["colour"].any()
    for width, name in ((7, "colour"), (4, "intensity"), (5, "returns")):
        with pytest.raises(ValueError, match=f"it has no {name}"):
            measure(cloud_from_array(labelled[:, :width]), [name], "z")


@pytest.mark.parametrize(
    ("scaled", "lacking", "found"),
    [(True, False, ["size", "intensity", "returns"]), (False, True, ["returns"])],
)
def test_init_finds_what_every_file_holds(scaled, lacking, found, tmp_path):
    header = "x,y,z,intensity,return_number,number_of_returns"
    for number in range(6):
        (folder := tmp_path / "scans" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        xyz = RNG.normal(size=(30, 3))
        xyz *= 1 + number if scaled else 1 / np.ptp(xyz, axis=0).max()
        intensity = RNG.random(30) * (not lacking or number < 5)
        rows = np.c_[xyz, intensity, RNG.integers(1, 4, (30, 2))]
        np.savetxt(folder / f"{number}.csv", rows, delimiter=",", header=header, comments="")
    own = look_at(tmp_path / "study", "own", tmp_path / "scans", "z")
    assert features_in(own.blocks, "z") == found


@pytest.mark.parametrize("is_label", [True, False])
def test_init_takes_no_unnamed_label_for_part_of_a_colour(is_label, tmp_path):
    for number in range(6):
        (folder := tmp_path / "scans" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        rows = np.c_[RNG.normal(size=(30, 3)), RNG.integers(0, 256, (30, 3))]
        rows[:, 5] = number % 2 if is_label else rows[:, 5]
        np.savetxt(folder / f"{number}.txt", rows)
    own = look_at(tmp_path / "study", "own", tmp_path / "scans", "z")
    assert ("colour" in features_in(own.blocks, "z")) != is_label


@pytest.mark.parametrize(
    ("radii", "odd"), [([1, 2, 30], 0), ([1, 2, 70], 1), ([25, 30, 2], 2), ([0.1], 1), ([0.5], 0)]
)
def test_only_a_plain_change_of_unit_is_refused(radii, odd):
    given = [Path(str(radius)) for radius in radii], {"size": np.log(radii)[:, None]}
    refusal = pytest.raises(UserError, match=f"from 1 to 5 in training. In {odd} of these files")
    with refusal if odd else nullcontext():
        require_same_units(*given, {"size": [1, 5]})


def test_draws_vote_with_their_confidence():
    labels, confidences = [[0, 1], [2, 0], [2, 0]], [[0.9, 0.9], [0.6, 0.3], [0.6, 0.3]]
    winners, confidence = vote(torch.tensor(labels), torch.tensor(confidences))
    assert winners.tolist() == [2, 1] and confidence.tolist() == pytest.approx([0.4, 0.3])
