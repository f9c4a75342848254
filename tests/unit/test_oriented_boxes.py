import subprocess
import sys

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely import affinity

from pointtransfer.ops.boxes import bev_iou, corners, hulls, inside, iou_3d, suppress

BOX = np.array([[0, 0, 0, 4, 2, 2, 0.0]])
NONE = np.empty((0, 7), np.float32)
seeds = st.integers(0, 2**32 - 1)


def scattered(seed, count=12, spread=2):
    high = [spread, spread, 1, 4, 4, 3, 7]
    low = [-spread, -spread, -1, 0.1, 0.1, 0.1, -7]
    return np.random.default_rng(seed).uniform(low, high, (count, 7))


def moved(boxes, turn, shift):
    cos, sin = np.cos(turn), np.sin(turn)
    xy = boxes[:, :2] @ [[cos, sin], [-sin, cos]] + shift
    return np.column_stack([xy, boxes[:, 2:6], boxes[:, 6] + turn])


def footprints(boxes):
    def one(x, y, _, length, width, __, yaw):
        level = shapely.box(-length / 2, -width / 2, length / 2, width / 2)
        return affinity.translate(affinity.rotate(level, yaw, (0, 0), use_radians=True), x, y)

    return np.array([one(*box) for box in boxes])


def assert_matches_shapely(a, b):
    shared = shapely.area(shapely.intersection(footprints(a)[:, None], footprints(b)))
    both = a[:, 3:5].prod(1)[:, None] + b[:, 3:5].prod(1)
    np.testing.assert_allclose(bev_iou(a, b), shared / (both - shared), atol=1e-9)
    top = np.minimum.outer(a[:, 2] + a[:, 5] / 2, b[:, 2] + b[:, 5] / 2)
    bottom = np.maximum.outer(a[:, 2] - a[:, 5] / 2, b[:, 2] - b[:, 5] / 2)
    shared *= (top - bottom).clip(0)
    both = a[:, 3:6].prod(1)[:, None] + b[:, 3:6].prod(1)
    np.testing.assert_allclose(iou_3d(a, b), shared / (both - shared), atol=1e-9)


def test_corners_go_counter_clockwise_from_the_front_left():
    floor = [[9, 22], [9, 18], [11, 18], [11, 22]]
    expected = [[*xy, z] for z in (0, 6) for xy in floor]
    np.testing.assert_allclose(corners(np.array([[10, 20, 3, 4, 2, 6, np.pi / 2]])), [expected])


@pytest.mark.parametrize(
    ("other", "from_above", "in_3d"),
    [
        pytest.param([0, 0, 0, 4, 2, 2, 0], 1, 1, id="equal"),
        pytest.param([0, 0, 0, 4, 2, 2, np.pi], 1, 1, id="reversed"),
        pytest.param([0, 0, 0, 2, 4, 2, np.pi / 2], 1, 1, id="sides swapped"),
        pytest.param([0, 0, 0, -4, 2, -2, 0], 1, 1, id="negative sizes"),
        pytest.param([4, 0, 0, 4, 2, 2, 0], 0, 0, id="faces touch"),
        pytest.param([4, 2, 0, 4, 2, 2, 0], 0, 0, id="edges touch"),
        pytest.param([3, 0, 0, 2**0.5, 2**0.5, 2, np.pi / 4], 0, 0, id="edge touches face"),
        pytest.param([0, 0, 2, 4, 2, 2, 0], 1, 0, id="stacked"),
        pytest.param([2, 0, 1, 4, 2, 2, 0], 1 / 3, 1 / 7, id="shifted"),
        pytest.param([0.5, 0, 0, 1, 1, 1, 0.3], 1 / 8, 1 / 16, id="contained"),
        pytest.param([0, 0, 0, 4, 2, 2, np.pi / 2], 1 / 3, 1 / 3, id="crossed"),
        pytest.param([2, 0, 0, 2**0.5, 2**0.5, 2, np.pi / 4], 1 / 9, 1 / 9, id="half a diamond"),
        pytest.param([0, 0, 0, 4, 0, 2, 0.3], 0, 0, id="no width"),
        pytest.param([0, 0, 0, 4, 2, 0, 0], 1, 0, id="no height"),
    ],
)
@pytest.mark.parametrize(("turn", "shift"), [(0, 0), (0.7, 3), (-2.1, 5e6)])
def test_overlaps_worked_by_hand_hold_anywhere(other, from_above, in_3d, turn, shift):
    a, b = moved(BOX, turn, shift), moved(np.array([other], float), turn, shift)
    for pair in ((a, b), (b, a)):
        assert bev_iou(*pair).item() == pytest.approx(from_above, abs=1e-8)
        assert iou_3d(*pair).item() == pytest.approx(in_3d, abs=1e-8)


@given(seeds)
def test_overlaps_match_shapely(seed):
    assert_matches_shapely(scattered(seed), scattered(seed + 1, 9))


@given(seeds, st.integers(-16, -2))
def test_nearly_parallel_and_touching_boxes_match_shapely(seed, exponent):
    random = np.random.default_rng(seed)
    boxes = random.integers([-1, -1, 0, 1, 1, 1, 0], [2, 2, 2, 4, 4, 3, 4], (12, 7)).astype(float)
    boxes[:, 6] *= np.pi / 2
    boxes = moved(boxes, random.uniform(0, 7), 0)
    assert_matches_shapely(boxes, boxes + random.normal(0, 10.0**exponent, boxes.shape))


@given(seeds, st.floats(-7, 7), st.floats(-1e6, 1e6), st.sampled_from([bev_iou, iou_3d]))
def test_overlap_is_a_symmetric_share_that_motion_leaves_alone(seed, turn, shift, iou):
    boxes = scattered(seed)
    ious = iou(boxes, boxes)
    assert ((ious >= 0) & (ious <= 1)).all()
    np.testing.assert_allclose(ious.diagonal(), 1)
    np.testing.assert_allclose(ious, ious.T, atol=1e-12)
    np.testing.assert_allclose(iou(*[moved(boxes, turn, shift)] * 2), ious, atol=1e-7)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_boxes_that_are_not_finite_or_have_no_size_overlap_nothing(value):
    broken = np.vstack([np.where(np.eye(7), value, BOX), np.zeros(7)])
    everything = np.vstack([broken, BOX])
    assert not bev_iou(broken, everything).any()
    assert not iou_3d(everything, broken).any()
    assert not inside(np.zeros((1, 3)), broken[:7]).any()
    assert suppress(everything, np.ones(9), 0).tolist() == list(range(9))


@given(seeds)
def test_inside_matches_shapely(seed):
    boxes = scattered(seed)
    points = np.random.default_rng(seed).uniform(-2, 2, (200, 4)).astype(np.float32)
    expected = shapely.contains_xy(footprints(boxes), points[:, :1], points[:, 1:2])
    expected &= np.abs(points[:, 2:3] - boxes[:, 2]) <= boxes[:, 5] / 2
    np.testing.assert_array_equal(inside(points, boxes), expected)


def test_a_box_holds_its_surface():
    assert inside(corners(BOX)[0], BOX).all()
    assert not inside(corners(BOX)[0] * 1.000001, BOX).any()


@given(seeds)
def test_hulls_match_shapely(seed):
    boxes = scattered(seed)
    around = hulls(boxes)
    np.testing.assert_allclose(*(shapely.bounds(footprints(each)) for each in (around, boxes)))
    np.testing.assert_array_equal(around[:, [2, 5, 6]], boxes[:, [2, 5, 6]] * [1, 1, 0])


@given(seeds, st.sampled_from([0, 0.1, 0.25, 0.7]), st.none() | st.integers(0, 70), st.booleans())
def test_suppression_matches_the_obvious_loop(seed, threshold, most, in_3d):
    boxes = scattered(seed, 20, spread=4).repeat(3, 0)
    boxes += np.random.default_rng(seed).normal(0, 0.1, boxes.shape)
    scores = np.random.default_rng(seed).integers(8, size=60)  # many are equal
    ious, kept = (iou_3d if in_3d else bev_iou)(boxes, boxes), []
    for index in sorted(range(60), key=lambda index: -scores[index]):
        if not (ious[index, kept] > threshold).any():
            kept.append(index)
    assert suppress(boxes, scores, threshold, most=most, in_3d=in_3d).tolist() == kept[:most]


def test_suppression_needs_more_than_the_threshold_and_puts_nan_scores_last():
    boxes = np.vstack([BOX, BOX * [1, 1, 1, 0.5, 1, 1, 1], BOX])
    assert suppress(boxes, np.array([np.nan, 0.2, 0.1]), 0.5).tolist() == [1, 2]
    assert suppress(boxes, np.array([np.nan, 0.2, 0.1]), 0.49).tolist() == [1]


def test_empty_inputs_give_empty_results():
    assert corners(NONE).shape == (0, 8, 3)
    assert corners(NONE).dtype == hulls(NONE).dtype == np.float32
    assert hulls(NONE).shape == (0, 7)
    assert inside(NONE[:, :3], BOX).shape == bev_iou(NONE, BOX).shape == (0, 1)
    assert inside(BOX[:, :3], NONE).shape == iou_3d(BOX, NONE).shape == (1, 0)
    assert NONE[suppress(NONE, np.empty(0), 0.5)].shape == (0, 7)


def test_wrong_shapes_are_refused():
    with pytest.raises(ValueError, match=r"\(boxes, 7\), not \(1, 6\)"):
        bev_iou(BOX, BOX[:, :6])
    with pytest.raises(ValueError, match=r"x, y and z"):
        inside(np.zeros((5, 2)), BOX)
    with pytest.raises(ValueError, match=r"1 boxes have scores of shape \(2,\)"):
        suppress(BOX, np.ones(2), 0.5)


def test_boxes_and_their_picture_need_no_torch():
    code = (
        "import sys, pointtransfer.exhibits.figures.scene_boxes; sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
