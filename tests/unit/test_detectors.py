import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

import plain_detectors
from pointtransfer.models.lidar_voxels import Area
from pointtransfer.ops.boxes import bev_iou, corners, inside, iou_3d
from pointtransfer.tasks.detection import anchors, refinement, residuals, votenet
from pointtransfer.tasks.detection.keypoints import bilinear, foreground_loss
from pointtransfer.tasks.detection.pasting import ObjectBank
from pointtransfer.transforms import scene_poses as poses
from pointtransfer.transforms.scene_batch import Scene, Scenes

CPU = torch.device("cpu")
AREA = Area(0.05, 8, 4)
TEMPLATES = torch.tensor([*votenet.TEMPLATES.values()])
seeds = st.integers(0, 2**32 - 1)


def random_boxes(random, count):
    low, high = [0, -4, -1, 0.5, 0.5, 1, -7], [8, 4, 0, 4.5, 2, 2, 7]
    return random.uniform(low, high, (count, 7)).astype(np.float32)


def scenes_of(*truths):
    """Each truth is a list of (box, label)."""
    scenes = [
        Scene(
            np.zeros((1, 3), np.float32),
            np.float32([box for box, _ in truth]).reshape(-1, 7),
            np.int64([label for _, label in truth]),
        )
        for truth in truths
    ]
    return Scenes.of(scenes, CPU)


def means(terms):
    return {name: float(t.sums.sum() / t.counts.sum().clamp(min=1)) for name, t in terms.items()}


def proposals_at(clusters, seeds=((9.0, 9, 9),), votes=None):
    """For one scene, with every output zero."""
    clusters, seeds = torch.tensor([clusters]), torch.tensor([seeds])
    zeros = [torch.zeros(*clusters.shape[:2], *s) for s in [[12], [12], [10], [10, 3], [10]]]
    votes = seeds if votes is None else torch.tensor([votes])
    return votenet.Proposals(seeds, votes, clusters, 0 * clusters[..., :2], clusters, *zeros)


def test_votenets_losses_match_a_case_worked_by_hand():
    chair = [0, 0, 0, 0.592 * 1.3, 0.553, 0.827, math.radians(-54)]  # bin 10, and 6° more
    table = [0.2, 0, 0.5, 3, 3, 3, 0]
    made = proposals_at(
        clusters=[[-0.2, 0, 0], [-0.45, 0, 0], [5, 0, 0]],  # positive, ignored, negative
        seeds=[[0.0, 0, 0], [1, 1, 1], [4, 4, 4]],  # in both, in the table, in neither
        votes=[[0.1, 0, 0.4], [0, 0, 0], [7, 7, 7]],
    )
    assert means(
        votenet.losses(made, scenes_of([(chair, 3), (table, 1)]), TEMPLATES)
    ) == pytest.approx(
        {
            "vote": (0.2 + 0.7) / 2,
            "objectness": (0.8 + 0.2) * math.log(2) / 2,
            "centre": 0.2**2,
            "covered_centre": (0.2**2 + 0.4**2 + 0.5**2) / 2,
            "heading_bin": math.log(12),
            "size_template": math.log(10),
            "class": math.log(10),
            "heading_residual": (6 / 15) ** 2 / 2,
            "size_residual": 0.3**2 / 2 / 3,
        },
        rel=1e-4,
    )


def test_in_a_room_with_no_objects_every_cluster_is_negative():
    terms = means(
        votenet.losses(proposals_at([[1.0, 1, 1]], [[1.0, 1, 1]]), scenes_of([]), TEMPLATES)
    )
    assert terms.pop("objectness") == pytest.approx(0.2 * math.log(2))
    assert set(terms.values()) == {0}


@given(seeds)
def test_the_outputs_that_votenets_losses_favour_decode_to_the_true_box(seed):
    (box,), label = random_boxes(np.random.default_rng(seed), 1), seed % 10
    made = proposals_at([box[:3].tolist()])
    wanted = made.heading_logits, made.size_logits, made.heading_residuals, made.size_residuals
    wanted = [output.requires_grad_() for output in wanted]
    for _ in range(12):  # on Huber's loss, a step of the whole gradient lands on the target
        terms = votenet.losses(made, scenes_of([(box, label)]), TEMPLATES)
        names = (
            ("heading_bin", 1),
            ("size_template", 1),
            ("heading_residual", 1),
            ("size_residual", 3),
        )
        total = sum(weight * terms[name].sums.sum() for name, weight in names)
        for output, gradient in zip(wanted, torch.autograd.grad(total, wanted), strict=True):
            output.data -= gradient
    decoded = votenet.decode(made, TEMPLATES).detach()[0].numpy()
    np.testing.assert_allclose(corners(decoded), corners(box[None]), atol=1e-3)


def test_votenet_suppresses_within_a_class_and_enters_each_box_in_every_list():
    boxes = np.float32([[x, 0, 0, 1, 1, 1, 0] for x in (0, 0.1, 0.2, 5, 9)])
    points = np.float32([[x, 0, 0] for x in [0, 5] * 5 + [9] * 4])  # too few in the last box
    chances = np.float32(np.eye(10)[[2, 2, 3, 2, 2]] * 0.9 + 0.01)
    found = votenet.best_of_each_class(points, boxes, np.float32([0.5, 0.8, 0.6, 0.04, 1]), chances)
    assert len(found.boxes) == 20
    of_sofas = found.where(found.labels == 2)
    assert of_sofas.boxes[:, 0] == pytest.approx([0.1, 0.2])
    assert of_sofas.scores == pytest.approx([0.8 * 0.91, 0.6 * 0.01])


@given(seeds, st.integers(0, 5))
def test_anchors_match_boxes_as_a_search_of_all_pairs_does(seed, count):
    random, laid = np.random.default_rng(seed), anchors.lay_anchors(Area(0.1, 6.4, 3.2)).double()
    boxes, labels = (
        torch.tensor(random_boxes(random, count)).double(),
        random.integers(3, size=count),
    )
    got = anchors.match(laid, boxes, torch.tensor(labels))
    np.testing.assert_array_equal(got, plain_detectors.matched_anchors(laid, boxes, labels))


def test_anchor_losses_match_a_sum_over_each_anchor():
    torch.manual_seed(0)
    head, car = anchors.AnchorHead(4, AREA), [4.1, 0.3, -0.9, 4, 1.7, 1.5, 3.0]
    scenes, laid = scenes_of([(car, 0)], []), head.anchors.view(-1, 7)
    guesses = anchors.Guesses(*(torch.randn(2, len(laid), n) for n in (3, 7, 2)))
    matched = anchors.match(head.anchors, *scenes.truths()[0]).flatten()
    positives = (matched == 0).nonzero()[:, 0]
    assert len(positives) > 1 and (matched == anchors.IGNORED).any()

    chance = guesses.logits.sigmoid()
    focal = -0.75 * chance**2 * (1 - chance).log()
    focal[0, positives, 0] = (-0.25 * (1 - chance) ** 2 * chance.log())[0, positives, 0]
    focal[0, matched == anchors.IGNORED] = 0
    of_box = of_direction = 0
    for at in positives:
        (x, y, z, *_, yaw), diagonal = laid[at].tolist(), math.hypot(3.9, 1.6)
        wanted = [(4.1 - x) / diagonal, (0.3 - y) / diagonal, (-0.9 - z) / 1.56]
        wanted += [math.log(4 / 3.9), math.log(1.7 / 1.6), math.log(1.5 / 1.56), 3.0 - yaw]
        *errors, turn = (guesses.residuals[0, at] - torch.tensor(wanted)).tolist()
        for error in map(abs, [*errors, math.sin(turn)]):
            of_box += 4.5 * error**2 if error < 1 / 9 else error - 1 / 18
        of_direction -= float(guesses.directions[0, at].log_softmax(0)[0])
    assert means(head.terms(guesses, scenes)) == pytest.approx(
        {
            "anchor_class": float(focal[0].sum() / len(positives) + focal[1].sum()) / 2,
            "anchor_box": of_box / len(positives) / 2,
            "direction": of_direction / len(positives) / 2,
        },
        rel=1e-4,
    )


@given(seeds, st.integers(-1, 1))
def test_an_anchors_targets_propose_the_true_box_whichever_way_the_sine_turned_it(seed, turns):
    head, box = (
        anchors.AnchorHead(4, AREA),
        torch.tensor(random_boxes(np.random.default_rng(seed), 1)),
    )
    laid = head.anchors.view(1, -1, 7)
    offsets = residuals.encode(box.expand_as(laid), laid)
    offsets[..., 6] += turns * math.pi
    directions = functional.one_hot(anchors.direction_of(box[:, 6]), 2).expand(*laid.shape[:2], 2)
    logits = torch.tensor([0.0, 0, 1]).expand(*laid.shape[:2], 3)
    ((boxes, labels),) = head.propose(anchors.Guesses(logits, offsets, directions), 50, 9, 0.7)
    np.testing.assert_allclose(corners(boxes.numpy()), corners(box.numpy()), atol=1e-4)
    assert labels.tolist() == [2]


@given(seeds)
def test_a_proposals_targets_refine_it_into_the_true_box_at_no_loss(seed):
    boxes, proposals = torch.tensor(random_boxes(np.random.default_rng(seed), 10)).view(2, 1, 5, 7)
    offsets = refinement.wanted_offsets(boxes, proposals)
    assert offsets[..., 6].abs().max() <= math.pi / 2
    ious = iou_3d(refinement.refined(offsets, proposals)[0].numpy(), boxes[0].numpy()).diagonal()
    assert ious == pytest.approx(1, abs=1e-4)
    terms = refinement.refinement_terms(
        torch.zeros(1, 5), offsets, proposals, boxes, torch.ones(1, 5)
    )
    assert means(terms) == pytest.approx(
        {"confidence": math.log(2), "refined_box": 0, "corners": 0}, abs=1e-6
    )


def test_refinement_losses_match_a_case_worked_by_hand():
    proposals = torch.tensor([[[0.0, 0, 0, 4, 3, 2, math.pi / 2]] * 2])
    boxes = proposals + torch.tensor([0, 0.5, 0, 0, 0, 0, math.pi])  # a tenth of the diagonal ahead
    logits, ious = torch.tensor([[math.log(3), math.log(3)]]), torch.tensor([[0.6, 0.2]])
    terms = refinement.refinement_terms(logits, torch.zeros(1, 2, 7), proposals, boxes, ious)
    confidence = -(0.7 * math.log(0.75) + 0.3 * math.log(0.25) + math.log(0.25)) / 2
    assert means(terms) == pytest.approx(
        {"confidence": confidence, "refined_box": 4.5 * 0.1**2, "corners": 0.5**2 / 2}, rel=1e-4
    )


@pytest.mark.parametrize(
    ("have", "drawn"),
    [
        ((200, 200, 100), (13, 51, 64)),
        ((200, 200, 8), (24, 96, 8)),
        ((200, 5, 0), (123, 5, 0)),
        ((0, 3, 2), (0, 126, 2)),
        ((0, 0, 2), (0, 0, 128)),
        ((1, 0, 0), (128, 0, 0)),
    ],
)
def test_proposals_are_drawn_in_the_published_shares(have, drawn):
    ious = np.repeat([0.09, 0.1, 0.55], have)
    picked = ious[refinement.balanced(ious, 128, np.random.default_rng(0))]
    assert tuple((picked == iou).sum() for iou in (0.09, 0.1, 0.55)) == drawn


def test_a_proposal_is_matched_only_with_its_own_class():
    box = torch.tensor([[5.0, 0, 0, 1, 1, 1, 0]])
    for label, iou in ((1, 1), (2, 0)):
        *_, ious = refinement.sample_proposals(
            (box, torch.tensor([1])), (box, torch.tensor([label])), 2
        )
        assert ious.tolist() == [iou, iou]


def test_keypoints_just_outside_a_box_are_ignored():
    xyz = torch.tensor([[[0.9, 0, 0], [1.05, 0, 0], [1.15, 0, 0]]])
    term = foreground_loss(xyz, torch.zeros(1, 3), scenes_of([([0, 0, 0, 2, 2, 2, 0], 0)]))
    assert means({"": term})[""] == pytest.approx((0.25 + 0.75) * 0.25 * math.log(2))


def test_the_map_is_sampled_as_pytorch_samples_a_picture():
    cells, places = torch.randn(2, 5, 7, 3), torch.rand(2, 40, 2) * torch.tensor([5, 7])
    grid = (2 * places / torch.tensor([4, 6]) - 1).flip(2)[:, None]
    expected = functional.grid_sample(cells.movedim(3, 1), grid, "bilinear", "border", True)
    torch.testing.assert_close(bilinear(cells, places), expected[:, :, 0].mT)


@given(seeds, st.sampled_from([poses.INDOOR, poses.OUTDOOR]))
def test_a_pose_moves_boxes_with_their_points_and_fronts_stay_fronts(seed, pose):
    random = np.random.default_rng(seed)
    boxes = random_boxes(random, 3)
    fronts = corners(boxes)[:, [0, 3, 4, 7]].mean(1)
    points = np.float32(
        np.pad([*fronts, *random.uniform(-2, 6, (300, 3))], [(0, 0), (0, 1)], "edge")
    )
    moved = pose(Scene(points, boxes, np.zeros(3)), random)
    np.testing.assert_array_equal(inside(moved.points[3:], moved.boxes), inside(points[3:], boxes))
    moved_fronts = corners(moved.boxes)[:, [0, 3, 4, 7]].mean(1)
    np.testing.assert_allclose(moved.points[:3, :3], moved_fronts, atol=1e-4)
    np.testing.assert_array_equal(moved.points[:, 3], points[:, 3])


@given(seeds)
def test_pasted_objects_come_whole_from_other_scenes_and_collide_with_nothing(seed):
    random = np.random.default_rng(seed)

    def scene(number):
        points = np.float32(random.uniform([0, -12, -1, number], [24, 12, 0, number], (3000, 4)))
        boxes = random_boxes(random, 6) * np.float32([3, 3, 1, 1, 1, 1, 1])
        return Scene(points, boxes, random.integers(4, size=6))

    scenes = [scene(number) for number in range(6)]
    points, boxes, labels = ObjectBank(scenes, (3, 2, 2)).paste(scenes[0], 0, random)
    assert len(boxes) > 6 and (np.bincount(labels[6:], minlength=4) <= [3, 2, 2, 0]).all()
    assert ((bev_iou(boxes[6:], boxes) > 0).sum(1) == 1).all()
    for box, held in zip(boxes[6:], inside(points, boxes[6:]).T, strict=True):
        (home,) = set(points[held, 3].astype(int))
        assert home != 0 and 5 <= held.sum() == inside(scenes[home].points, box[None]).sum()
