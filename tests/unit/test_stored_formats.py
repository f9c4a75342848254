"""Files written by released versions. Never regenerate them: add a migration instead."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import pointtransfer as pt
from pointtransfer.core.resources import Resources
from pointtransfer.data.prepared import Prepared
from pointtransfer.data.rooms.prepared import UNLABELLED, Rooms
from pointtransfer.data.scans.prepared import Scans
from pointtransfer.training.checkpoints import Checkpoint

FORMAT_1 = Path(__file__).parents[1] / "stored/format1"
FORMAT_2 = FORMAT_1.with_name("format2")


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


def test_format_1_prepared_rooms_open_whole():
    """Each had a floor and a ceiling of four points, 1.5 m long and 2 m apart, and one bad row."""
    rooms = Rooms.open(FORMAT_1 / "rooms")
    names = ["Area_1/office_1", "Area_1/office_2", "Area_5/office_1"]
    assert rooms.names.tolist() == rooms.scenes.tolist() == names
    assert sorted(rooms.splits[:2]) == ["train", "validation"] and rooms.splits[2] == "test"
    assert rooms.bounds.tolist() == [[0, 8], [8, 16], [16, 24]]
    assert (rooms.block_rooms.tolist(), rooms.dropped_rows) == ([0, 0, 1, 1, 2, 2], 3)
    assert [set(rooms.points[slice(*rows), 0]) for rows in rooms.block_bounds[:2]] == [
        {0, 0.5},
        {1, 1.5},
    ]
    is_ceiling = rooms.points[:, 2] == 2
    assert [rooms.classes[i] for i in rooms.labels] == np.where(
        is_ceiling, "ceiling", "floor"
    ).tolist()
    np.testing.assert_array_equal(
        rooms.colours, np.where(is_ceiling[:, None], [7, 8, 9], [1, 2, 3])
    )


def test_format_2_prepared_scenes_open_whole():
    """Each had two clumps of 100 points. A point's label is its height, and 2 is excluded."""
    scenes = Rooms.open(FORMAT_2 / "scenes")
    assert scenes.classes == ("0", "1")
    assert scenes.names.tolist() == [
        "test/b.csv#0",
        "test/b.csv#1",
        "train/a.csv#0",
        "train/a.csv#1",
    ]
    assert scenes.scenes.tolist() == ["test/b.csv"] * 2 + ["train/a.csv"] * 2
    assert scenes.splits.tolist() == ["test", "test", "train", "train"]
    assert (
        scenes.bounds[:, 1].tolist() == scenes.block_bounds[:, 1].tolist() == [100, 200, 300, 400]
    )
    heights = 2 * scenes.points[:, 2]  # stored in blocks of 2 m
    np.testing.assert_array_equal(scenes.labels, np.where(heights == 2, UNLABELLED, heights))
    assert (scenes.colours == 255).all()


def test_a_format_1_checkpoint_opens():
    state = Checkpoint(Resources(checkpoint=FORMAT_1 / "linear.checkpoint")).load()
    assert set(state) == {"task", "optimizer", "step", "history", "totals"}
    assert (state["step"], state["task"]["weight"].shape) == (2, (1, 3))
