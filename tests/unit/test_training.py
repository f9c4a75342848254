import logging
import math

import pytest
import torch

import pointtransfer as pt
from pointtransfer.config.schedules import Schedule
from pointtransfer.core.records import read_record
from pointtransfer.data.shapes import open_shapes
from pointtransfer.models.units import Unit
from pointtransfer.registry import components
from pointtransfer.tasks.classification.feature_files import load_features
from pointtransfer.training import loop
from pointtransfer.training.optimizers import build_optimizer, settings_at
from studies import make, one_cell, smoke, write_boxes

CPU = torch.device("cpu")
pytestmark = pytest.mark.usefixtures("in_tmp")


def schedule(**changes):
    settings = {"epochs": 3, "batch_size": 8, "optimizer": "sgd", "lr": 0.1, "weight_decay": 0}
    return Schedule(points=64, **settings | changes)


class Slope(torch.nn.Module):
    """A loss with a constant gradient, which notes the batches that it is given."""

    def __init__(self, gradient=1.0):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.gradient, self.seen = gradient, []

    def forward(self, batch):
        self.seen.append(batch.points[:, 0, 0].tolist())
        return {"slope": self.weight * self.gradient}


@pytest.fixture
def shapes():
    selection = one_cell().fitted_on
    make(selection.prepared)
    return open_shapes(selection)


def weights_of(encoder):
    return torch.cat([value.flatten() for value in encoder.state_dict().values()])


def test_sgd_follows_a_cosine_with_momentum(shapes):
    task = Slope()
    loop.train(task, shapes, schedule(), 0, CPU)
    weight, velocity, steps = 0, 0, len(task.seen)
    for step in range(steps):
        velocity = 0.9 * velocity + 1
        weight -= velocity * 0.1 * (1 + math.cos(math.pi * step / steps)) / 2
    assert task.weight.item() == pytest.approx(weight)


def test_each_epoch_sees_every_shape_once_in_a_new_order(shapes):
    task = Slope()
    loop.train(task, shapes, schedule(epochs=2, batch_size=len(shapes) - 1), 0, CPU)
    first, second = task.seen
    assert first != second
    assert sorted(first) == sorted(second) == sorted(shapes.dataset.points[shapes.rows, 0, 0])


@pytest.mark.parametrize("gradient", [math.nan, math.inf])
def test_a_loss_that_is_not_finite_fails(shapes, gradient):
    with pytest.raises(pt.UserError, match=r"slope loss is nan in epoch 1"):
        loop.train(Slope(gradient), shapes, schedule(), 0, CPU)


def test_a_diverged_job_leaves_no_result():
    cell = one_cell(pretrain={"lr": 1e30, "optimizer": "sgd"}).encoder
    with pytest.raises(pt.UserError, match="lower 'lr'"):
        make(cell)
    assert not any(path.exists() for path in cell.outputs)


def test_long_training_shows_progress(shapes, caplog, monkeypatch):
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_LINES", 0)
    with caplog.at_level(logging.INFO):
        loop.train(Slope(), shapes, schedule(), 0, CPU)
    assert "epoch 3 of 3: slope" in caplog.text
    assert "min left" in caplog.text


def test_a_seed_repeats_and_each_strategy_trains_another_encoder():
    def weights(strategy, **settings):
        cell = make(one_cell(strategy, **settings).encoder)
        return tuple(weights_of(pt.load_encoder(cell.weights)).tolist())

    distinct = {weights(strategy) for strategy in components.STRATEGY_NAMES}
    assert len(distinct) == len(components.STRATEGY_NAMES)
    assert weights("supervised+normals", regularised_layer=1) not in distinct
    assert weights("point_contrast+normals", name="again") in distinct
    assert weights("point_contrast+normals", seeds=[1]) not in distinct


@pytest.mark.parametrize(("protocol", "frozen"), [("probe", True), ("finetune", False)])
def test_pre_trained_weights_arrive_and_only_fine_tuning_moves_them(protocol, frozen, monkeypatch):
    seen = []

    def spy(task, *arguments, **named):
        seen.append(weights_of(task.encoder))
        history = loop.train(task, *arguments, **named)
        seen.append(weights_of(task.encoder))
        return history

    cell = one_cell(protocol=protocol)
    make(cell.encoder)
    monkeypatch.setattr("pointtransfer.training.job.train", spy)
    make(cell)
    assert torch.equal(seen[0], weights_of(pt.load_encoder(cell.encoder.weights)))
    assert torch.equal(*seen) == frozen


def test_both_svms_read_one_extraction_of_the_pre_trained_encoder():
    first, last = smoke(exhibits="table2", backbones="dgcnn").report.metrics.shows[-2:]
    assert first.needs == last.needs
    scored = load_features(make(first.features))[0]["scored"]
    shapes, encoder = open_shapes(first.scored_on), pt.load_encoder(first.encoder.weights)
    pooled = encoder.encode(torch.tensor(shapes.dataset.points[shapes.rows]), [1, 6]).pooled
    torch.testing.assert_close(
        [torch.tensor(scored.first), torch.tensor(scored.last)], [*pooled.values()]
    )


def test_an_encoder_keeps_its_voxel_size():
    cell = smoke(exhibits="table2", backbones="minkowski", voxel=0.3).report.metrics.shows[-1]
    assert pt.load_encoder(make(cell.encoder).weights).voxel == 0.3


def test_one_step_leaves_nothing_of_the_initial_statistics(shapes):
    class Through(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.unit = Unit(3, 4)

        def forward(self, batch):
            return {"none": self.unit(batch.points).sum() * 0}

    task = Through()
    loop.train(task, shapes, schedule(epochs=1, batch_size=len(shapes)), 0, CPU)
    mapped = task.unit.linear(torch.tensor(shapes.dataset.points[shapes.rows])).flatten(0, 1)
    torch.testing.assert_close(task.unit.norm.running_var, mapped.var(0))


@pytest.mark.parametrize("strategy", ["scratch", "supervised"])
@pytest.mark.parametrize("protocol", ["svm", "probe", "finetune", "knn"])
def test_a_brief_run_learns_an_easy_task_and_scores_each_shape_once(strategy, protocol, in_tmp):
    # 33 shapes on either side leave one over, in training and in scoring.
    boxes = write_boxes(in_tmp / "boxes", classes=("flat", "tall", "thin"), train=11, test=11)
    brief = {"epochs": 8, "lr": 0.02}
    datasets = {"own": {"path": boxes}}
    cell = one_cell(strategy, protocol, "own", datasets=datasets, probe=brief, finetune=brief)
    record = read_record(make(cell))
    assert len(set(record["ids"])) == len(record["predicted"]) == record["scored_shapes"] == 33
    right = sum(p == t for p, t in zip(record["predicted"], record["labels"], strict=True))
    assert record["metrics"]["accuracy"] == pytest.approx(100 * right / 33)
    assert right >= 28


@pytest.mark.parametrize("curve", ["steps", "one_cycle"])
def test_the_detectors_curves_follow_pytorchs_schedulers(curve):
    settings = {"optimizer": "adamw", "lr": 0.01, "weight_decay": 0.01, "last_lr_share": 1e-5}
    schedule = Schedule(points=8, epochs=180, batch_size=2, lr_curve=curve, **settings)
    theirs, schedulers = torch.optim.AdamW([torch.zeros(1)], 0.01), torch.optim.lr_scheduler
    scheduler = schedulers.MultiStepLR(theirs, [80, 120, 160])
    if curve == "one_cycle":  # it ends each phase a step early
        scheduler = schedulers.OneCycleLR(
            theirs, 0.01, 181, pct_start=73 / 181, div_factor=10, final_div_factor=1e4
        )
    for epoch in range(180):
        ours, expected = settings_at(schedule, epoch, epoch / 180), theirs.param_groups[0]
        assert ours["lr"] == pytest.approx(expected["lr"])
        assert ours.get("betas", [0.9])[0] == pytest.approx(expected["betas"][0])
        theirs.step()
        scheduler.step()


def test_gradients_are_clipped_by_their_joint_norm():
    settings = {"optimizer": "sgd", "lr": 1, "weight_decay": 0, "clip_norm": 10}
    weights = [torch.zeros(1), torch.zeros(1)]
    weights[0].grad, weights[1].grad = torch.tensor([30.0]), torch.tensor([40.0])
    build_optimizer(weights, Schedule(points=8, epochs=1, batch_size=2, **settings)).step()
    assert torch.cat(weights).tolist() == pytest.approx([-6, -8])
