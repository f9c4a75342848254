"""Files written by released versions. Never regenerate them: add a migration instead."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

import pointtransfer as pt
from pointtransfer.core.resources import Resources
from pointtransfer.data.prepared import Prepared
from pointtransfer.data.scans.prepared import Scans
from pointtransfer.training.checkpoints import Checkpoint

FORMAT_1 = Path(__file__).parents[1] / "stored/format1"


@pytest.mark.parametrize("name", ["pointnet", "dgcnn"])
def test_a_format_1_encoder_gives_the_same_features(name):
    clouds = torch.tensor(Prepared.open(FORMAT_1 / "prepared").points)
    features = pt.load_encoder(FORMAT_1 / f"{name}.safetensors")(clouds)
    expected = json.loads((FORMAT_1 / "features.json").read_text())[name]
    assert features[0, :8].tolist() == pytest.approx(expected, abs=1e-3)


def test_format_1_prepared_data_opens_whole():
    dataset = Prepared.open(FORMAT_1 / "prepared")
    assert (dataset.classes, dataset.points.shape) == (("flat", "tall"), (6, 32, 3))
    assert sorted(dataset.splits[dataset.labels == 1]) == ["test", "train", "validation"]


def test_format_1_prepared_scans_open_whole():
    scans = Scans.open(FORMAT_1 / "scans")
    assert (len(scans), scans.points_each, scans.dropped_frames) == (9, 8, 1)


def test_a_format_1_checkpoint_opens():
    cell = SimpleNamespace(checkpoint=FORMAT_1 / "linear.checkpoint", digest="digest", needs=())
    state = Checkpoint(cell, Resources()).load()
    assert set(state) == {"task", "optimizer", "step", "history", "totals"}
    assert (state["step"], state["task"]["weight"].shape) == (2, (1, 3))
