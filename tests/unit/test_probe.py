import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression, RidgeClassifier

import pointtransfer as pt
from pointtransfer.config.schedules import Schedule
from pointtransfer.core.records import read_record
from pointtransfer.data.shapes import open_shapes
from pointtransfer.models.units import Unit
from pointtransfer.tasks.classification import control, score
from pointtransfer.tasks.classification.feature_files import load_features
from pointtransfer.tasks.classification.network import HeadAlone, StandardisedLinear
from pointtransfer.tasks.encoders import open_encoder
from pointtransfer.training.loop import train
from studies import make, one_cell, smoke, write_boxes

CPU = torch.device("cpu")
pytestmark = pytest.mark.usefixtures("in_tmp")


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-4, 0), (300, 1000)])
@pytest.mark.parametrize("whiten", [False, True])
def test_a_probes_head_reaches_the_logistic_regression_at_any_scale(scale, offset, whiten):
    torch.manual_seed(0)
    labels = torch.arange(120) % 3
    plain = torch.randn(120, 4) + torch.eye(3, 4)[labels]
    features = torch.cat([plain * scale + offset, torch.zeros(120, 1)], 1)  # one channel is dead
    task = HeadAlone(StandardisedLinear(features, 3, whiten), features, labels)
    settings = {"epochs": 150, "batch_size": 120, "optimizer": "sgd", "lr": 0.5, "weight_decay": 0}
    train(task, labels, Schedule(points=8, **settings), 0, CPU, task.load)
    expected = LogisticRegression(C=np.inf).fit(plain, labels).predict_proba(plain)
    got = task.head.folded()(features).softmax(1).detach()
    np.testing.assert_allclose(got, expected, atol=0.01)


def test_whitening_raises_the_weak_directions_and_leaves_the_strong_one():
    torch.manual_seed(0)
    features = torch.randn(5000, 1) + 0.5 * torch.randn(5000, 50)
    plain, whitened = (
        torch.linalg.eigvalsh(((features - head.mean) @ head.transform).T.cov())
        for head in (StandardisedLinear(features, 2, whiten) for whiten in (False, True))
    )
    assert plain[:-1].max() < 0.25 and whitened[:-1].min() > 0.7
    assert whitened[-1].item() == pytest.approx(plain[-1].item() + 0.9, rel=0.01)


def test_a_probe_predicts_alike_when_the_features_shrink(monkeypatch):
    usual = read_record(make(one_cell(protocol="probe")))

    def shrunken(*arguments):
        encoder, noted = control.open_frozen(*arguments)
        encoder.register_forward_hook(lambda module, inputs, features: features / 1024)
        return encoder, noted

    monkeypatch.setattr(score, "open_frozen", shrunken)
    other = read_record(make(one_cell(protocol="probe", name="other", seeds=[0])))
    assert other["made"] != usual["made"]
    assert other["predicted"] == usual["predicted"]
    assert other["history"] == usual["history"]  # a power of two rounds nothing


def test_a_probe_without_augmentation_is_the_same_on_features_that_are_encoded_once(monkeypatch):
    settings = {"probe": {"augmentations": "none", "epochs": 3}, "score_on": "validation"}
    once = read_record(make(one_cell("scratch", "probe", **settings)))
    monkeypatch.setattr(Schedule, "augments", True)
    monkeypatch.setattr(score, "StandardisedLinear", lambda *given: StandardisedLinear(*given[:2]))
    each_time = read_record(make(one_cell("scratch", "probe", name="other", **settings)))
    assert once["made"] != each_time["made"]
    assert once["history"] == [pytest.approx(epoch, rel=1e-4) for epoch in each_time["history"]]


@pytest.mark.parametrize(
    ("backbone", "branches"),
    [("pointnet", 0), ("dgcnn", 0), ("pct", 0), ("pointmlp", 16), ("minkowski", 15)],
)
def test_each_residual_branch_is_found(backbone, branches):
    names = dict(pt.build_backbone(backbone, 0.125).named_parameters())
    assert sum(bool(control.BRANCH_SCALES.search(name)) for name in names) == branches


def test_an_uncentred_network_only_divides_each_layer_by_its_size():
    torch.manual_seed(0)
    network, points = torch.nn.Sequential(Unit(3, 8), Unit(8, 8), Unit(8, 4)), torch.rand(9, 500, 3)
    network[1].norm.weight.data *= 0.1
    network[2].norm.weight.data *= 2
    expected = points
    for unit in network:
        mapped = expected @ unit.linear.weight.T
        expected = (unit.norm.weight * mapped / mapped.square().mean().sqrt()).relu()
    got = control.uncentred(network, points)(points)
    torch.testing.assert_close(got, expected, rtol=0, atol=0.01)


def untrained(backbone, **settings):
    grid = {"backbones": backbone, "strategies": "scratch", "protocols": "svm"}
    return smoke(grid=grid | settings.pop("grid", {}), **settings).report.metrics.shows[0]


def test_the_control_is_the_best_on_validation_and_its_model_holds_that_variant():
    sizes = {"modelnet40": {"classes": 4, "train": 30, "test": 2}}
    cell = make(untrained("pointmlp", generated=sizes, score_on="validation"))
    parts, about = load_features(cell.features)
    scores = about["control"]["validation"]
    assert about["control"]["variant"] == max(scores, key=scores.get) != "calibrated"
    fitted, scored = parts["fitted"], parts["scored"]
    ridge = RidgeClassifier(control.RIDGE * len(fitted.last) * fitted.last.var(0).mean())
    expected = ridge.fit(fitted.last, fitted.labels).score(scored.last, scored.labels)
    assert max(scores.values()) == pytest.approx(100 * expected)
    shapes = open_shapes(cell.scored_on)
    stored = pt.load_encoder(cell.model)(torch.tensor(shapes.dataset.points[shapes.rows]))
    np.testing.assert_allclose(stored.detach(), parts["scored"].last, atol=1e-4)


def test_the_choice_reads_no_test_shape_and_leaves_a_trained_encoder_alone(in_tmp, monkeypatch):
    own = {"own": {"path": write_boxes(in_tmp / "boxes", train=12)}}
    cell, seen = untrained("pointnet", datasets=own, grid={"targets": "own"}), []
    make(cell.fitted_on.prepared), make(cell.encoder)
    infer = control.infer
    monkeypatch.setattr(control, "infer", lambda *given: seen.extend(given[1].ids) or infer(*given))
    training = open_shapes(cell.fitted_on)
    control.open_frozen(cell, training, CPU)
    assert set(seen) == set(training.ids)

    trained = one_cell(target="own", datasets=own)
    make(trained.encoder)
    encoder, noted = control.open_frozen(trained, training, CPU)
    assert not noted
    expected = open_encoder(trained.encoder, training, CPU).state_dict()
    torch.testing.assert_close(encoder.state_dict(), expected, rtol=0, atol=0)
