import copy
import json
import math

import numpy as np
import pytest
import torch

import pointtransfer as pt
from plain_networks import neighbours, pick, plain_copy
from pointtransfer.config.schedules import Schedule
from pointtransfer.core.records import read_record
from pointtransfer.data.rooms.splits import split_by_area
from pointtransfer.exhibits.collapse import LEAST
from pointtransfer.ops import groups
from pointtransfer.pretraining.pretrain import PretrainingTask
from pointtransfer.pretraining.strategy import Source
from pointtransfer.pretraining.strl import byol_loss
from pointtransfer.pretraining.strl_base import diversity
from pointtransfer.runner.plan import Plan
from pointtransfer.tasks.losses import cross_entropy
from pointtransfer.training.loop import train
from pointtransfer.training.optimizers import build_optimizer, learning_rate_at
from pointtransfer.transforms.batch import Batch
from studies import make, one_cell, smoke

pytestmark = pytest.mark.usefixtures("in_tmp")
LARS = Schedule(points=32, epochs=3, batch_size=6, optimizer="lars", lr=0.05, weight_decay=0)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def task_of(objective):
    encoder = pt.build_backbone("pointnet", 0.0625)
    return PretrainingTask(encoder, objective, Source(0, 32), None).double()


def test_byol_sums_both_directions():
    predictions, targets = torch.randn(2, 10, 4).double()

    def direction(asking, answering):
        pairs = zip(asking, answering, strict=True)
        return sum(2 - 2 * a @ b / a.norm() / b.norm() for a, b in pairs) / 5

    expected = direction(predictions[:5], targets[5:]) + direction(predictions[5:], targets[:5])
    torch.testing.assert_close(byol_loss(predictions, targets), expected)


def test_lars_is_adam_on_gradients_clipped_by_layer():
    ours = [torch.randn(5).double() * size for size in (100, 0.01, 0, 1)]
    plain = [weight.clone() for weight in ours]
    optimizer, adam = build_optimizer(ours, LARS), torch.optim.Adam(plain, LARS.lr)
    for _ in range(4):
        for own, twin, size in zip(ours, plain, (1, 1, 1, 0), strict=True):
            own.grad = torch.randn(5).double() * size
            twin.grad = own.grad.clone()
            if twin.norm() and twin.grad.norm():
                twin.grad *= min(1, 0.02 * twin.norm() / (LARS.lr * (twin.grad.norm() + 1e-8)))
        optimizer.step()
        adam.step()
    torch.testing.assert_close(ours, plain)


def test_the_rate_moves_by_epoch_under_lars_and_can_end_above_zero():
    assert (
        learning_rate_at(LARS, 1, 0.4)
        == learning_rate_at(LARS, 1, 0.6)
        == pytest.approx(0.05 * 0.75)
    )
    recipe = Plan({"scale": "paper"}).config.strl_finetune
    assert [learning_rate_at(recipe, 0, done) for done in (0, 1)] == pytest.approx([0.1, 0.001])


def test_the_target_is_a_moving_average_that_gets_no_gradient(monkeypatch):
    task, clouds = task_of("strl"), torch.randn(12, 32, 3).double()
    online = torch.nn.ModuleList([task.encoder, task.strategy.project])
    torch.testing.assert_close(task.strategy.target.state_dict(), online.state_dict())
    after_step, steps = task.after_step, []

    def checked(done):
        m = 1 - 0.004 * (1 + math.cos(math.pi * len(steps) / 6)) / 2
        before, now = copy.deepcopy(task.strategy.target.state_dict()), online.state_dict()
        after_step(done)
        expected = {name: m * value + (1 - m) * now[name] for name, value in before.items()}
        torch.testing.assert_close(task.strategy.target.state_dict(), expected, rtol=0, atol=1e-12)
        steps.append(done)

    monkeypatch.setattr(task, "after_step", checked)
    train(task, clouds, LARS, 0, torch.device("cpu"), lambda _, at, __: Batch(clouds[at], at))
    assert len(steps) == 6
    assert task.strategy.target.training
    assert all(parameter.grad is None for parameter in task.strategy.target.parameters())


@pytest.mark.parametrize("objective", ["strl", "simclr"])
def test_a_batch_in_parts_has_the_whole_batchs_negatives_and_statistics(objective, monkeypatch):
    monkeypatch.setattr("pointtransfer.ops.kernels.has_kernels", lambda tensor: False)
    batch = Batch(torch.randn(7, 32, 3).double(), torch.zeros(7))

    def step(values):
        monkeypatch.setattr(groups, "PLAIN_VALUES", values)
        torch.manual_seed(0)
        task = task_of(objective)
        task(batch)[objective].backward()
        return [p.grad for p in task.parameters() if p.requires_grad], task.state_dict()

    torch.testing.assert_close(step(500), step(10**9))


def test_diversity_tells_a_point_and_a_line_from_a_cloud():
    def of(rows):
        return [value.item() for value in diversity(rows).values()]

    assert of(torch.cat([torch.eye(8), -torch.eye(8)])) == pytest.approx([1, 8])
    assert of(torch.randn(20, 1) * torch.randn(8))[1] == pytest.approx(1)
    assert of(torch.ones(20, 8))[0] < 1e-6


def test_nearly_equal_features_count_as_collapsed_whatever_the_projector_makes_of_them():
    task = task_of("simclr")
    _, measured = task.strategy([1 + 1e-3 * torch.randn(96, 64).double()], None)
    assert [name for name in LEAST if measured[name] < LEAST[name]] == ["feature_spread"]


def test_a_grid_uses_lars_unless_the_user_chose_otherwise():
    def chosen(**pretrain):
        schedule = one_cell("strl", pretrain=pretrain).encoder.pretraining.schedule
        return schedule.optimizer, schedule.weight_decay

    assert chosen(epochs=5) == ("lars", 0)
    assert chosen(optimizer="sgd", weight_decay=0.1) == ("sgd", 0.1)


def test_one_area_can_be_scored_on_its_validation_rooms():
    plan = smoke(exhibits="strl_table1", score_on="validation")
    record = read_record(make(plan.report.metrics.shows[0]))
    assert (record["fitted_shapes"], record["scored_shapes"]) == (1, 1)


def test_a_collapse_is_shown_in_the_report():
    plan = smoke(grid={"backbones": "pointnet", "strategies": "strl", "protocols": "svm"})
    encoder = make(plan.report.metrics.shows[-1].encoder)
    assert "Collapse" not in make(plan.report).file.read_text()
    record = json.loads(encoder.target.read_text())
    record["history"][-1]["spread"] = 0.01
    encoder.target.write_text(json.dumps(record))
    plan.report.target.unlink()
    sentence = "STRL (shapenet/pointnet/strl/seed0) collapsed in epoch 2 of 2, to the end."
    page = make(plan.report).file.read_text()
    assert "Collapse,</strong> in 1 encoder" in page and f"<p>PointNet with {sentence}" in page


@pytest.mark.parametrize("name", ["dgcnn_shapes", "dgcnn_shapes_k40"])
def test_the_shape_dgcnn_matches_the_plain_network(name, engine):
    ours, clouds = pt.build_backbone(name, 0.125).double(), torch.randn(2, 60, 3).double()
    plain, outputs = plain_copy(ours), [clouds]
    for block in plain.blocks:
        rows = outputs[-1]
        around = pick(rows, neighbours(rows, rows, 40 if "k40" in name else 20))
        centre = rows[:, :, None].expand_as(around)
        outputs.append(block.first(torch.cat([around - centre, centre], -1)).amax(2))
    last = plain.last(torch.cat(outputs[1:], -1))
    torch.testing.assert_close(ours(clouds), torch.cat([last.amax(1), last.mean(1)], -1))


def test_the_variants_have_the_published_sizes():
    shapes, decoder = pt.build_backbone("dgcnn_shapes"), pt.build_backbone("dgcnn_scenes").decoder()
    assert sum(parameter.numel() for parameter in shapes.parameters()) == 617_856
    assert shapes.feature_width == 2048
    assert [p.shape for p in decoder.parameters() if p.ndim > 1] == [(512, 1216), (256, 512)]


def test_smoothing_leaves_the_true_class_four_fifths():
    logits, wanted = torch.randn(1, 5).double(), torch.tensor([0.05, 0.05, 0.8, 0.05, 0.05])
    expected = -(logits.log_softmax(1) * wanted).sum()
    torch.testing.assert_close(cross_entropy(logits, torch.tensor([2]), 0.2), expected)


def test_one_area_trains_and_area_six_is_scored():
    names = [f"Area_{area}/office_{number}" for area in range(1, 7) for number in range(20)]
    splits = np.array(split_by_area(names, 5, 6)).reshape(6, 20)
    assert set(splits[:4].flat) == {""} and set(splits[5]) == {"test"}
    assert sorted(splits[4]) == ["train"] * 18 + ["validation"] * 2


@pytest.mark.parametrize("strategy", ["strl", "simclr"])
def test_a_grid_can_learn_from_scans(strategy):
    cell = make(one_cell(strategy, source="scannet"))
    record = read_record(cell.encoder)
    assert (record["shapes"], record["dropped_frames"], record["points"]) == (18, 2, 64)
    assert record["settings"]["pretraining"]["schedule"]["optimizer"] == "lars"
    assert set(record["history"][0]) == {strategy, "spread", "rank", "feature_spread"}


def test_scans_suit_no_other_strategy_and_need_a_path():
    with pytest.raises(pt.UserError, match="only 'strl' and 'simclr' learn from 'scannet'"):
        one_cell("supervised", source="scannet")
    plan = Plan({"scale": "paper", "exhibits": "strl_table1"})
    assert "scannet: {path: FOLDER}" in plan.notices["scannet"]


def test_no_two_cells_share_a_path():
    plan, seen = (
        smoke(exhibits="all", grid={"strategies": "strl,simclr"}, strl_pointnet={"points": 32}),
        {},
    )
    waiting = [cell for exhibit in plan.report.exhibits for cell in exhibit.shows]
    while waiting:
        cell = waiting.pop()
        assert seen.setdefault(cell.target, cell) == cell
        waiting += cell.needs


@pytest.mark.parametrize("is_lidar", [False, True])
def test_the_projector_is_blind_to_the_length_of_a_lidar_feature_alone(is_lidar):
    torch.manual_seed(0)
    encoder, source = pt.build_backbone("pvrcnn", 0.125), Source(0, 64, True, is_lidar=is_lidar)
    project = PretrainingTask(encoder, "strl", source, None).strategy.project
    features = torch.rand(8, encoder.feature_width)
    stretched = project(features * torch.arange(1, 9)[:, None])
    assert torch.allclose(stretched, project(features), atol=1e-4) == is_lidar
