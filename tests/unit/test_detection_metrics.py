from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detection_cases import CAMERA as PITCHED
from detection_cases import NO_POINTS, rooms, streets
from found_again import recall_and_precision
from pointtransfer.data.detection.kitti import CLASSES
from pointtransfer.data.detection.prepared import Frame
from pointtransfer.tasks.detection.found import Found
from pointtransfer.tasks.detection.indoor_ap import indoor_ap
from pointtransfer.tasks.detection.kitti_ap import kitti_ap

CAR, PEDESTRIAN, CYCLIST, VAN, SITTING, TRUCK = range(6)
FURNITURE = ("bed", "table", "sofa")
LEVELS = ("easy", "moderate", "hard")
CLEAR = (0, 0, 100)
CAMERA = replace(PITCHED, from_lidar=PITCHED.from_lidar.round())


def boxes_at(xs):
    """They are 4 m long, so two that are d apart have an IoU of (4 - d) / (4 + d).

    In the image, one is over 40 px high at x = 20, between 25 and 40 at 35, and under 25 at 60.
    """
    return np.array([[x, 0, -0.9, 4, 2, 1.5, 0] for x in xs], np.float32).reshape(-1, 7)


def frame(*objects, visibility=CLEAR):
    """From (x, label)."""
    xs, labels = np.reshape(objects, (-1, 2)).T
    visibility = np.tile(np.float32(visibility), (len(xs), 1))
    return Frame("0", NO_POINTS, boxes_at(xs), labels.astype(int), visibility, CAMERA)


def found(*detections):
    """From (x, label, score)."""
    xs, labels, scores = np.reshape(detections, (-1, 3)).T
    return Found(boxes_at(xs), labels.astype(int), scores)


def test_indoor_ap_worked_by_hand():
    frames = [frame((0, 0), (10, 0), (20, 1)), frame((0, 0), (10, 0)), frame()]
    detections = [
        found((0, 0, 0.9), (0.1, 0, 0.8), (12, 0, 0.6), (0, 2, 1)),  # right, repeated, IoU 1/3
        found((0, 0, 0.5)),
        found((10, 0, 0.7)),  # another frame has a box there
    ]
    # At 0.25 the 1st, 4th and 5th are right, and the envelope lifts 2/4 to 3/5. At 0.5 the 4th is
    # wrong. The table is missed, and there is no sofa to find.
    bed25, bed50 = 100 * (1 + 3 / 5 + 3 / 5) / 4, 100 * (1 + 2 / 5) / 4
    assert indoor_ap(detections, frames, FURNITURE) == pytest.approx(
        {"map25": bed25 / 2, "ap25/bed": bed25, "ap25/table": 0}
        | {"map50": bed50 / 2, "ap50/bed": bed50, "ap50/table": 0}
    )


def test_an_indoor_detection_has_no_second_choice():
    metrics = indoor_ap([found((0, 0, 0.9), (0.4, 0, 0.8))], [frame((0, 0), (1, 0))], FURNITURE)
    assert metrics["map25"] == 50


def test_an_overlap_at_the_threshold_is_not_enough():
    half = found((0, 0, 1))
    half.boxes[:, 3] = 2
    metrics = indoor_ap([half], [frame((0, 0))], FURNITURE)
    assert (metrics["map25"], metrics["map50"]) == (100, 0)


def test_a_box_entered_for_every_class_counts_in_each():
    entered = found((0, 0, 0.6), (0, 1, 0.4), (10, 0, 0.3), (10, 1, 0.2))
    metrics = indoor_ap([entered], [frame((0, 0), (10, 1))], FURNITURE)
    assert (metrics["ap25/bed"], metrics["ap25/table"]) == (100, 50)


def test_indoor_ap_matches_votenets_evaluator():
    """The values are what eval_det, of facebookresearch/votenet at 2f6d6d3, gave for these."""
    metrics = indoor_ap(*rooms(60, seed=0), FURNITURE)
    ours = [metrics[f"ap{level}/{name}"] for level in (25, 50) for name in FURNITURE]
    assert ours == pytest.approx([69.847355, 64.958147, 68.668892, 62.634755, 64.259902, 65.29712])


def perfect(count, label=CAR):
    return [found((20, label, 0.5))] * count, [frame((20, label))] * count


def beside_forty(detections, extra, label=CAR):
    """AP at each difficulty, with 40 objects found perfectly. Alone, they score 39 / 40."""
    others, frames = perfect(40, label)
    metrics = kitti_ap([detections, *others], [extra, *frames], CLASSES)
    return [metrics[f"ap3d/{CLASSES[label]}/{level}"] for level in LEVELS]


RIGHT, IGNORED, WRONG = 100, pytest.approx(97.5), pytest.approx(97.5 * 40 / 41)


@pytest.mark.parametrize(("count", "expected"), [(1, 0), (11, 25), (41, 100), (97, 100)])
def test_kitti_takes_at_most_one_step_a_true_box(count, expected):
    assert kitti_ap(*perfect(count), CLASSES)["map3d"] == pytest.approx(expected)


def test_kitti_ap_worked_by_hand():
    # Of 80 cars, 20 are found, then come 20 mistakes, then 20 more cars. Steps 1 to 10 have a
    # precision of 1, the envelope gives steps 11 to 20 the last one's 40/60, and the rest have 0.
    places = [20] * 20 + [10] * 20 + [20] * 20
    detections = [found((x, CAR, -rank)) for rank, x in enumerate(places)] + [found()] * 20
    metrics = kitti_ap(detections, [frame((20, CAR))] * 80, CLASSES[:3])
    keys = [f"ap{view}/Car/{level}" for view in ("3d", "bev") for level in LEVELS]
    expected = 100 * (10 + 10 * 40 / 60) / 40
    assert metrics == pytest.approx(dict.fromkeys([*keys, "map3d", "mapbev"], expected))


@pytest.mark.parametrize(
    ("visibility", "levels"),
    [
        *(((0.15, 0, 40.01), 3), ((0.16, 0, 99), 2), ((0, 1, 99), 2), ((0, 0, 40), 2)),
        *(((0.3, 1, 25.01), 2), ((0.31, 0, 99), 1), ((0.5, 2, 25.01), 1)),
        *(((0.51, 0, 99), 0), ((0, 3, 99), 0), ((0, 0, 25), 0)),
    ],
)
def test_a_box_beyond_a_difficulty_is_ignored_with_its_match(visibility, levels):
    aps = beside_forty(found((20, CAR, 1)), frame((20, CAR), visibility=visibility))
    assert aps == [IGNORED] * (3 - levels) + [RIGHT] * levels


@pytest.mark.parametrize(
    ("label", "true", "x", "expected"),
    [
        *((CAR, VAN, 20, IGNORED), (PEDESTRIAN, SITTING, 20, IGNORED), (CAR, TRUCK, 20, WRONG)),
        *((CYCLIST, SITTING, 20, WRONG), (PEDESTRIAN, CYCLIST, 20, WRONG)),
        *((CAR, CAR, 20.7, RIGHT), (CAR, CAR, 20.72, WRONG), (CAR, VAN, 20.72, WRONG)),
        *((CYCLIST, CYCLIST, 21.3, RIGHT), (PEDESTRIAN, PEDESTRIAN, 21.35, WRONG)),
    ],
)
def test_each_class_has_its_overlap_and_its_lookalike(label, true, x, expected):
    assert beside_forty(found((x, label, 1)), frame((20, true)), label) == [expected] * 3


def test_small_detections_are_ignored():
    assert beside_forty(found((35, CAR, 1)), frame()) == [IGNORED, WRONG, WRONG]
    assert beside_forty(found((60, CAR, 1)), frame()) == [IGNORED] * 3


def test_a_small_detection_of_another_class_can_take_a_true_boxs_step():
    # The cyclist is a little lower than the car, and just under 25 px high.
    detections = found((45, CAR, 0.8), (45, CYCLIST, 0.9))
    detections.boxes[1, 5] = 1.3
    assert CAMERA.heights(detections.boxes)[1] < 25 < CAMERA.heights(detections.boxes)[0]
    assert beside_forty(detections, frame((45, CAR)))[1] == IGNORED
    assert beside_forty(detections.where([0]), frame((45, CAR)))[1] == RIGHT


def test_height_counts_in_3d_alone():
    detections, frames = perfect(41)
    raised = [one._replace(boxes=one.boxes + np.eye(7)[2]) for one in detections]
    metrics = kitti_ap(raised, frames, CLASSES)
    assert (metrics["map3d"], metrics["mapbev"]) == (0, 100)


def test_kitti_ap_matches_the_devkit():
    """The values are what KITTI's C++ evaluator printed for these, written out as label files.

    It was the copy in asharakeh/kitti_native_evaluation at 17be9e1, which takes 40 steps.
    """
    printed = {
        "3d/Car": [46.038208, 43.988556, 50.148075],
        "3d/Pedestrian": [53.174221, 55.521469, 60.559452],
        "3d/Cyclist": [32.947113, 50.610725, 59.367092],
        "bev/Car": [50.703121, 48.031277, 55.013283],
        "bev/Pedestrian": [53.292751, 55.771481, 61.778187],
        "bev/Cyclist": [32.947113, 51.691074, 59.636871],
    }
    metrics = kitti_ap(*streets(150, seed=11), CLASSES)  # every rule bears on these
    for key, values in printed.items():
        assert [metrics[f"ap{key}/{level}"] for level in LEVELS] == pytest.approx(values, abs=1e-4)
    assert metrics["map3d"] == pytest.approx((43.988556 + 55.521469 + 50.610725) / 3, abs=1e-4)


def test_recall_and_precision_worked_by_hand():
    frames = [frame((0, 0), (10, 0), (20, 1), (30, 1), (40, 1), (50, 3)), frame()]
    detections = [
        # Right, repeated, too far for its class, near enough for its class, and too unsure.
        found((0, 0, 0.9), (0, 0, 0.8), (11, 0, 0.9), (21, 1, 0.5), (30, 1, 0.4)),
        found(),
    ]
    assert recall_and_precision(detections, frames, [0.7, 0.5], 0.5) == (40, 50)
    assert recall_and_precision(detections, frames, [0.7, 0.5], 1) == (0, 0)


@pytest.mark.parametrize("metric", [indoor_ap, kitti_ap])
def test_no_detections_score_zero_and_no_true_boxes_score_nothing(metric):
    assert set(metric([found()], [frame((20, CAR))], CLASSES).values()) == {0}
    assert metric([found((20, CAR, 1)), found()], [frame(), frame()], CLASSES) == {}


@pytest.mark.parametrize(("metric", "scenes"), [(indoor_ap, rooms), (kitti_ap, streets)])
@given(seed=st.integers(0, 2**32 - 1))
def test_ap_depends_on_ranks_and_not_on_order_or_empty_frames(metric, scenes, seed):
    detections, frames = scenes(6, seed)
    random = np.random.default_rng(seed)
    detections = [one._replace(scores=random.random(len(one.scores))) for one in detections]
    metrics = metric(detections, frames, CLASSES)
    assert all(0 <= value <= 100 for value in metrics.values())
    changed = [
        one._replace(scores=np.log(one.scores)).where(random.permutation(len(one.scores)))
        for one in detections[::-1]
    ]
    assert metric([found(), *changed], [frame(), *frames[::-1]], CLASSES) == pytest.approx(metrics)


@pytest.mark.parametrize("metric", [indoor_ap, kitti_ap])
def test_detections_that_cannot_be_scored_are_refused(metric):
    with pytest.raises(ValueError, match="of 1 frames on 2 frames"):
        metric([found()], [frame(), frame()], CLASSES)
    with pytest.raises(ValueError, match="not a number"):
        metric([found((20, CAR, np.nan))], [frame()], CLASSES)
    with pytest.raises(ValueError, match="one label and one score"):
        metric([found((20, CAR, 1))._replace(scores=np.ones(2))], [frame()], CLASSES)


def test_kitti_ap_refuses_other_datasets():
    with pytest.raises(ValueError, match="labels stand for"):
        kitti_ap([found()], [frame()], FURNITURE)
    with pytest.raises(ValueError, match="camera"):
        kitti_ap([found()], [replace(frame(), camera=None)], CLASSES)
