"""Each backbone's own recipe for fine-tuning."""

import pytest

from pointtransfer import UserError
from studies import smoke


def schedules(backbones="pointmlp, pct, minkowski", **settings):
    grid = {"backbones": backbones, "strategies": "scratch", "protocols": "probe, finetune"}
    plan = smoke(grid=grid | {"targets": "modelnet40, scanobjectnn, s3dis"}, **settings)
    cells = plan.report.metrics.shows
    return {(c.encoder.family, c.scored_on.name, c.protocol): c.schedule for c in cells}


def test_it_changes_the_fine_tuning_on_shapes_of_those_that_have_one():
    usual, published = schedules(), schedules(recipe="published")
    changed = {
        place: (one.optimizer, one.lr, round(one.lr * one.last_lr_share, 9), one.epochs)
        for place, one in published.items()
        if one != usual[place]
    }
    assert changed == {
        ("pointmlp", "modelnet40", "finetune"): ("sgd", 0.1, 5e-3, 300),
        ("pointmlp", "scanobjectnn", "finetune"): ("sgd", 0.01, 1e-4, 200),
        ("pct", "modelnet40", "finetune"): ("sgd", 0.01, 1e-4, 250),
        ("pct", "scanobjectnn", "finetune"): ("sgd", 0.01, 1e-4, 250),
    }


def test_one_backbone_takes_it_and_its_own_epochs_still_hold():
    found = schedules(networks={"pct": {"recipe": "published", "epochs": {"finetune": 7}}})
    pct, other = (found[name, "modelnet40", "finetune"] for name in ("pct", "pointmlp"))
    assert (pct.weight_decay, pct.epochs, other.optimizer) == (5e-4, 7, "adam")


def test_asking_for_one_that_does_not_exist_is_refused():
    with pytest.raises(UserError, match=r"networks\.minkowski\.recipe: only pointnet"):
        schedules(networks={"minkowski": {"recipe": "published"}})
