"""Two gloo processes against one, in float64."""

import os
import subprocess
import sys

import pytest
import torch

import pointtransfer as pt
from pointtransfer.config.schedules import Schedule
from pointtransfer.pretraining.pretrain import PretrainingTask
from pointtransfer.pretraining.strategy import Source
from pointtransfer.tasks.classification.network import Classification
from pointtransfer.tasks.segmentation.network import Segmenter
from pointtransfer.training.loop import train
from pointtransfer.transforms.batch import Batch

CASES = [
    ("pointnet", "shape_contrast"),
    ("pointnet", "strl"),
    ("pointnet", "segmentation"),
    ("dgcnn", "point_contrast"),
    ("dgcnn", "finetune"),
    ("pointmlp", "dae"),
    ("pct", "supervised"),
    ("minkowski", "point_contrast"),
    ("minkowski", "segmentation"),
]


def trained(backbone, objective):
    """Batches of five and two, so that shares are unequal, and as small as one cloud."""
    torch.manual_seed(0)
    encoder, points = pt.build_backbone(backbone, 0.0625), torch.randn(7, 256, 3).double()
    labels = torch.randint(3, (7, 256) if objective == "segmentation" else (7,))
    if objective == "segmentation":
        task = Segmenter(encoder, 3, frozen=False)
        labels[0, 10:] = -100  # padding, which gives the shares unequal weights
    elif objective == "finetune":
        task = Classification(encoder, 3, frozen=False, rotate=True)
    else:
        task = PretrainingTask(encoder, objective, Source(3, 256), regularised=2)

    def load(_, at, device):
        return Batch(points[at], labels[at], torch.nn.functional.normalize(points[at], dim=-1))

    schedule = Schedule(
        points=256, epochs=1, batch_size=5, optimizer="sgd", lr=1e-3, weight_decay=0
    )
    history = train(task.double(), points, schedule, 0, torch.device("cpu"), load)
    return history, task.state_dict()


@pytest.fixture(scope="module")
def on_two(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two")
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    ranks = [
        subprocess.Popen([sys.executable, __file__, folder, rank], env=environment) for rank in "01"
    ]
    assert [rank.wait(300) for rank in ranks] == [0, 0]
    return torch.load(folder / "results")


@pytest.mark.parametrize("case", CASES, ids="-".join)
def test_two_processes_take_the_steps_that_one_does(on_two, case):
    torch.testing.assert_close(on_two[case], trained(*case), rtol=1e-6, atol=1e-7)


if __name__ == "__main__":
    folder, rank = sys.argv[1], int(sys.argv[2])
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", world_size=2, rank=rank)
    pt.training.loop.dismiss_helpers = lambda: None  # both are needed for the next case
    results = {case: trained(*case) for case in CASES}
    if rank == 0:
        torch.save(results, f"{folder}/results")
    torch.distributed.destroy_process_group()
