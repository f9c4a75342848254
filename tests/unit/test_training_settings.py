import logging
import struct

import pytest
import torch
from tensorboardX.proto.event_pb2 import Event

import pointtransfer as pt
from pointtransfer.config import schedules
from pointtransfer.config.schedules import Schedule
from pointtransfer.core.records import read_record
from pointtransfer.core.resources import Resources
from pointtransfer.data.shapes import open_shapes
from pointtransfer.exhibits.report.curves import stages
from pointtransfer.tasks.classification import score
from pointtransfer.tasks.classification.augmentations import AUGMENTATIONS
from pointtransfer.tasks.classification.network import Classification
from pointtransfer.training.events import FILE_NAME
from pointtransfer.training.loop import _State
from pointtransfer.training.optimizers import learning_rate_at
from pointtransfer.training.parameter_groups import parameter_groups
from pointtransfer.transforms import augment
from pointtransfer.transforms.batch import Batch
from studies import make, one_cell

pytestmark = pytest.mark.usefixtures("in_tmp")
EVERYTHING = {"warmup_share": 0.3, "layer_decay": 0.5, "backbone_lr": 0.001, "epochs": 3}
EVERYTHING |= {"decay_weights_only": True, "augmentations": ["tilt", "jitter", "dropout"]}


def schedule(**changes):
    settings = {"epochs": 100, "batch_size": 8, "optimizer": "adamw", "lr": 1, "weight_decay": 0.1}
    return Schedule(points=32, **settings | changes)


def classifier(backbone="pointnet", frozen=False, **more):
    return Classification(pt.build_backbone(backbone, 0.125), 3, frozen, False, **more)


def by_name(task, settings, key):
    groups = parameter_groups(task, settings)
    found = {parameter: group[key] for group in groups for parameter in group["params"]}
    return {name: found[p] for name, p in task.named_parameters() if p.requires_grad}


def test_a_warm_up_is_a_line_and_then_the_whole_cosine():
    theirs, kinds = torch.optim.SGD([torch.zeros(1)], 1), torch.optim.lr_scheduler
    parts = [kinds.LinearLR(theirs, 1e-9, 1, 10), kinds.CosineAnnealingLR(theirs, 90)]
    scheduler = kinds.SequentialLR(theirs, parts, [10])
    for step in range(100):
        ours = learning_rate_at(schedule(warmup_share=0.1), step, step / 100)
        assert ours == pytest.approx(theirs.param_groups[0]["lr"], abs=1e-6)
        theirs.step()
        scheduler.step()


def test_each_layer_is_one_step_of_decay_below_the_next():
    task = classifier()
    before = {name: value.clone() for name, value in task.state_dict().items()}
    rates = by_name(task, schedule(layer_decay=0.5, backbone_lr=0.32), "lr")
    maps = [rate for name, rate in rates.items() if name.endswith("linear.weight")]
    assert maps == pytest.approx([0.01, 0.02, 0.04, 0.08, 0.16, 1])
    assert rates["encoder.last.norm.bias"] == pytest.approx(0.16)
    torch.testing.assert_close(task.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize("backbone", ["dgcnn", "pointmlp", "minkowski", "pct"])
def test_every_layer_of_every_backbone_gets_a_rate_of_its_own(backbone):
    task = classifier(backbone)
    rates = by_name(task, schedule(layer_decay=0.5), "lr").values()
    assert set(rates) == {0.5**steps for steps in range(task.encoder.depth + 1)}


def test_only_weights_decay_if_asked_and_a_probe_has_no_backbone_to_slow():
    decays = by_name(classifier(), schedule(decay_weights_only=True), "weight_decay")
    assert all((decay == 0) == ("norm" in name or "bias" in name) for name, decay in decays.items())
    assert len(parameter_groups(classifier(), schedule())) == 1
    rates = by_name(classifier(frozen=True), schedule(layer_decay=0.5), "lr")
    assert rates == {"head.weight": 1, "head.bias": 1}


def test_the_usual_augmentations_are_the_studys_and_others_replace_them():
    assert tuple(AUGMENTATIONS) == schedules.AUGMENTATIONS
    batch, usual = Batch(torch.rand(4, 200, 3), torch.zeros(4)), classifier()
    torch.manual_seed(0)
    expected = augment.for_transfer(batch).points
    torch.manual_seed(0)
    assert torch.equal(usual.augmented(batch.points), expected)
    after = {name: change(batch).points for name, change in AUGMENTATIONS.items()}
    assert [name for name in after if torch.equal(after[name], batch.points)] == ["none"]
    assert torch.equal(classifier(augmentations=["none"]).augmented(batch.points), batch.points)
    torch.testing.assert_close(after["rotate"][..., 2], batch.points[..., 2])
    assert (after["jitter"] - batch.points).std().item() == pytest.approx(0.01, rel=0.1)
    assert ((after["dropout"] == batch.points) | (after["dropout"] == batch.points[:, :1])).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"finetune": {"augmentations": "scale, flip"}}, "flip"),
        ({"finetune": {"warmup_share": 1}}, "warmup_share"),
        ({"finetune": {"warmup_share": 0.1, "lr_curve": "one_cycle"}}, "warm-up of its own"),
        ({"strl_indoor": {"layer_decay": 0.5}}, "a detector takes no"),
    ],
)
def test_a_setting_that_cannot_hold_is_refused(settings, message):
    with pytest.raises(pt.UserError, match=message):
        one_cell(**settings)


def events_of(cell):
    """A record is its length in 8 bytes, a checksum, the event and another checksum."""
    content, found = (cell.target.parent / FILE_NAME).read_bytes(), []
    while content:
        (length,) = struct.unpack("<Q", content[:8])
        event, content = Event.FromString(content[12 : 12 + length]), content[16 + length :]
        found += [(event.step, value.tag, value.simple_value) for value in event.summary.value]
    return found


@pytest.mark.parametrize("protocol", ["finetune", "probe"])
def test_a_resumed_run_with_every_setting_is_the_unbroken_one(protocol, in_tmp, monkeypatch):
    cell = make(one_cell("scratch", protocol, score_on="validation", **{protocol: EVERYTHING}))

    def result():
        weights = pt.load_encoder(cell.model).state_dict().values()
        return read_record(cell)["history"], events_of(cell), [one.tolist() for one in weights]

    def breaking(state, losses):
        if state.step == 3:
            raise KeyboardInterrupt
        add(state, losses)

    unbroken, add = result(), _State.add
    resources = Resources(device="cpu", checkpoint_seconds=0, checkpoint=in_tmp / "checkpoint")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(_State, "add", breaking)
        score.run(cell, resources)
    assert {step for step, _, _ in events_of(cell)} == {1}
    score.run(cell, resources)
    assert result() == unbroken


def test_validation_accuracy_is_shown_by_epoch_and_changes_no_weight(caplog, monkeypatch):
    cell = one_cell("scratch", "finetune", score_on="validation")
    with caplog.at_level(logging.DEBUG, "pointtransfer"):
        record, weights = read_record(make(cell)), pt.load_encoder(cell.model).state_dict()
    by_epoch = [epoch["validation_accuracy"] for epoch in record["history"]]
    assert by_epoch[-1] == pytest.approx(record["metrics"]["accuracy"])
    assert f"validation_accuracy {by_epoch[0]:.3f}" in caplog.text
    assert [event for event in events_of(cell) if "accuracy" in event[1]] == [
        (number, "validation_accuracy", pytest.approx(value))
        for number, value in enumerate(by_epoch, start=1)
    ]
    (stage,) = stages([], [cell]).values()
    assert stage.panels[-1].heading == "PointNet: validation accuracy (%)"

    seen = []
    monkeypatch.setattr(score, "_validate", lambda _, shapes: seen.append(shapes) or {})
    score.run(cell, Resources(device="cpu"))
    assert [[*shapes.ids] for shapes in seen] == [[*open_shapes(cell.scored_on).ids]] * 2
    torch.testing.assert_close(pt.load_encoder(cell.model).state_dict(), weights, rtol=0, atol=0)


def test_a_cell_that_trains_on_the_validation_shapes_shows_no_accuracy():
    cell = make(one_cell("scratch", "finetune"))
    assert {tag for _, tag, _ in events_of(cell)} == {"classification"}
    assert [list(epoch) for epoch in read_record(cell)["history"]] == [["classification"]] * 2
