"""The shipped encoders and the procedural dataset in a study, and in `embed`."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import pointtransfer as pt
from pointtransfer.registry.shipped import SHIPPED_BY_NAME, ShippedEncoder
from pointtransfer.runner.plan import Plan
from studies import make, smoke

DGCNN = SHIPPED_BY_NAME["dgcnn"]
GRID = {"backbones": ["pct", DGCNN.backbone], "strategies": "shipped", "protocols": "svm"}


def scores(**settings):
    return smoke(**{"grid": GRID} | settings).report.metrics.shows


def test_it_stands_beside_a_control_of_its_own_width(in_tmp):
    found = [(c.encoder.backbone, c.encoder.strategy, c.encoder.width) for c in scores()]
    assert found == [
        ("pct", "scratch", 0.125),
        (DGCNN.backbone, "scratch", DGCNN.width),
        (DGCNN.backbone, "shipped", DGCNN.width),
    ]


def test_a_cell_is_scored_with_the_shipped_weights(in_tmp):
    cell = make(scores()[-1])
    stored = pt.load_encoder(cell.encoder.weights, cell.encoder.digest).state_dict()
    torch.testing.assert_close(stored, pt.load_encoder("dgcnn").state_dict(), rtol=0, atol=0)
    assert cell.model.exists()


def test_the_key_covers_the_files_content_and_not_its_path(in_tmp, monkeypatch):
    planned, moved = scores()[-1].encoder, Path(shutil.copy(DGCNN.path, "moved"))
    monkeypatch.setattr(ShippedEncoder, "path", moved)
    assert scores()[-1].encoder.key == planned.key
    moved.write_bytes(moved.read_bytes() + b" ")
    assert scores()[-1].encoder.key != planned.key
    with pytest.raises(pt.UserError, match="was replaced"):
        make(planned)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"grid": GRID | {"backbones": "dgcnn"}}, "needs 'dgcnn_shapes'"),
        ({"networks": {DGCNN.backbone: {"width": 2}}}, "has a width of 0.5"),
    ],
)
def test_a_grid_that_it_does_not_fit_is_refused(settings, said, in_tmp):
    with pytest.raises(pt.UserError, match=said):
        scores(**settings)


def test_embed_takes_its_name(in_tmp):
    np.save("cloud.npy", np.random.default_rng(0).normal(size=(600, 3)))
    by_name, by_path = (pt.embed(given, ["cloud.npy"]).features for given in ("dgcnn", DGCNN.path))
    np.testing.assert_array_equal(by_name, by_path)


@pytest.mark.parametrize("scale", ["smoke", "demo", "paper"])
def test_procedural_shapes_are_generated_at_every_scale(scale, in_tmp):
    grid = {"source": "procedural", "backbones": "pointnet", "strategies": "supervised"}
    plan = Plan({"scale": scale, "exhibits": "grid", "grid": grid})
    assert plan.report.metrics.shows[-1].generated
