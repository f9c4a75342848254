"""Each detector, trained on a few real frames, finds their boxes again."""

import os

import numpy as np
import pytest
import torch

import pointtransfer as pt
from found_again import recall_and_precision
from pointtransfer.config.loading import load_config
from pointtransfer.data.detection import kitti, sunrgbd
from pointtransfer.data.detection.prepared import Frame
from pointtransfer.tasks.detection.feeding import find_all, loader
from pointtransfer.tasks.detection.pvrcnn import PvRcnn
from pointtransfer.tasks.detection.votenet import VoteNet
from pointtransfer.training.loop import train

pytestmark = pytest.mark.skipif(
    "POINTTRANSFER_TEST_LEARNING" not in os.environ, reason="run by `make test-learning`"
)

CPU = torch.device("cpu")
WIDTH, LEAST_SCORE = 0.25, 0.5


def overfit(kind, name, frames, thresholds, stage, **settings):
    """Recall and precision, untrained and then trained."""
    schedule = getattr(load_config({"scale": "paper", stage: settings}), stage)
    torch.manual_seed(0)
    detector = kind(pt.build_backbone(name, WIDTH), schedule)

    def scores():
        found = find_all(detector, frames, 2, CPU)
        return recall_and_precision(found, frames, thresholds, LEAST_SCORE)

    untrained = scores()
    train(detector, frames, schedule, 0, CPU, loader(detector, frames, augment=False))
    trained = scores()
    print(f"{name}: recall and precision {trained}; untrained {untrained}")
    return untrained, trained


def test_votenet_finds_the_furniture_of_real_rooms_again(real_data):
    folder = real_data / "sunrgbd"
    second = folder / "sunrgbd_pc_bbox_votes_50k_v2_train"
    rows = np.load(second / "000001_bbox.npy")  # with half sizes, and a clockwise heading
    boxes, points = rows[:, :7] * [1, 1, 1, 2, 2, 2, -1], np.load(second / "000001_pc.npz")["pc"]
    frames = [
        sunrgbd.Extracted(folder / "sunrgbd_trainval").frame("000001"),
        Frame("second", np.float32(points[:, :3]), np.float32(boxes), np.int64(rows[:, 7])),
    ]
    settings = {"points": 4096, "epochs": 4000, "lr": 0.01, "lr_curve": "one_cycle"}
    untrained, trained = overfit(VoteNet, "votenet", frames, [0.25] * 10, "strl_indoor", **settings)
    assert untrained[0] < 10 and min(trained) >= 90


def test_pvrcnn_finds_the_objects_of_real_streets_again(real_data):
    frames = [kitti.read_frame(real_data / "kitti/object/training", f"{n:06}") for n in range(6)]
    settings = {"points": 1024, "proposals": 32, "epochs": 400, "ahead": 64, "aside": 19.2}
    untrained, trained = overfit(
        PvRcnn, "pvrcnn", frames, [0.7, 0.5, 0.5], "strl_outdoor", **settings
    )
    assert untrained[0] < 10 and min(trained) >= 90
