"""Whatever job meets numbers that are not finite reports a divergence, and writes no record."""

import shutil
from pkgutil import resolve_name

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import pointtransfer as pt
from pointtransfer.core.errors import Diverged
from pointtransfer.core.records import write_divergence
from pointtransfer.core.resources import Resources
from pointtransfer.tasks.classification.svm import fit_svm
from studies import make, one_cell, smoke

pytestmark = pytest.mark.usefixtures("in_tmp")


def run(cell):
    resolve_name(cell.job)(cell, Resources(device="cpu"))


def scale_in_place(path, factor):
    with safe_open(path, "numpy") as file:
        about = file.metadata()
    arrays = {k: v * factor if v.ndim > 1 else v for k, v in load_file(path).items()}
    save_file(arrays, path, about)


def last_of(exhibit, kind):
    grid = {"backbones": "pointnet", "strategies": "supervised", "protocols": "finetune"}
    cells = smoke(grid=grid, exhibits=[exhibit]).cells
    return next(c for c in cells if type(c).__name__ == kind and c.encoder.pretraining)


@pytest.mark.parametrize(
    ("exhibit", "kind"),
    [
        ("grid_gradients", "GradientNorms"),
        ("further_drift", "Drift"),
        ("further_layers", "InnerSvms"),
    ],
)
def test_weights_that_are_finite_but_huge_diverge_in_each_analysis(exhibit, kind):
    cell = last_of(exhibit, kind)
    for need in cell.needs:
        make(need)
    scale_in_place(cell.encoder.weights, 1e30)
    with pytest.raises(Diverged):
        run(cell)
    assert not cell.target.exists()


@pytest.mark.parametrize("factor", [0, 1e25])
def test_features_that_tsne_cannot_place_diverge(factor):
    cell = last_of("grid_tsne", "Embedding")
    scale_in_place(make(cell.features).file, factor)
    with pytest.raises(Diverged):
        run(cell)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e25])
def test_features_that_an_svm_cannot_multiply_diverge(value):
    features = np.eye(4, dtype=np.float32)
    features[0, 0] = value
    with pytest.raises(Diverged):
        fit_svm(features, np.arange(4) % 2)


@pytest.mark.parametrize(
    ("exhibit", "backbone", "stage"),
    [
        ("strl_indoor_detection", "votenet", "strl_indoor"),
        ("strl_outdoor_detection", "pvrcnn", "strl_outdoor"),
        ("table1", "pointnet", "segment"),
    ],
)
def test_a_huge_learning_rate_diverges_in_each_task(exhibit, backbone, stage):
    settings = {stage: {"lr": 1e30, "epochs": 3}}
    cell = smoke(exhibits=[exhibit], backbones=[backbone], **settings).report.metrics.shows[0]
    with pytest.raises(Diverged):
        make(cell)
    assert not cell.target.exists()


@pytest.mark.parametrize("apply", [pt.predict, pt.embed])
def test_a_diverged_cell_says_so_when_it_is_applied(apply):
    cell = one_cell(protocol="finetune")
    shutil.rmtree(make(cell).target.parent)
    np.save("shape.npy", np.random.default_rng(0).random((64, 3)))
    for diverged in (cell, cell.encoder):
        write_divergence(diverged, "the loss is nan.")
    for path in (cell.target.parent, cell.model, cell.encoder.folder, cell.encoder.weights):
        with pytest.raises(Diverged, match="diverged: the loss is nan"):
            apply(path, "shape.npy")
