"""Steps that a GPU replays from a recording, against the same steps run by Python."""

import copy

import pytest
import torch
from torch import nn

import pointtransfer as pt
from pointtransfer.pretraining.pretrain import PretrainingTask
from pointtransfer.pretraining.strategy import Source
from pointtransfer.registry.components import BACKBONES, STRATEGIES
from pointtransfer.tasks.classification.network import Classification
from pointtransfer.tasks.segmentation.network import Segmenter
from pointtransfer.training.graphed_step import GraphedStep, _has_room
from pointtransfer.training.statistics import average_evenly
from pointtransfer.transforms.batch import Batch
from pointtransfer.transforms.strl_views import neighbour_table
from studies import smoke

DENSE = [name for name in BACKBONES if BACKBONES[name].replayable]
TASKS = [*STRATEGIES, "probe", "finetune", "segment"]
POINTS = 128
# The batch size and the batch norms' momentum. Only steps like the third can be replayed.
STEPS = [(8, 0.1)] * 4 + [(5, 0.1), (8, 0.1), (8, 0.5), (8, 0.1)]


def task_of(backbone, name):
    torch.manual_seed(0)
    encoder = pt.build_backbone(backbone, 0.25)
    if name == "segment":
        return Segmenter(encoder, 3, frozen=False)
    if name in STRATEGIES:
        return PretrainingTask(encoder, name, Source(3, POINTS), 2)
    return Classification(encoder, 3, frozen=name == "probe", rotate=True)


def batch_of(size, name, device):
    points = torch.randn(size, POINTS, 3)
    labels = torch.randint(3, (size, POINTS) if name == "segment" else (size,))
    normals, neighbours = nn.functional.normalize(points, dim=-1), neighbour_table(points)
    return Batch(
        *(t.to(device) for t in (points, labels, normals)), neighbours=neighbours.to(device)
    )


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", TASKS)
@pytest.mark.parametrize("backbone", DENSE)
def test_a_replay_gives_the_same_losses_gradients_and_statistics(backbone, name):
    device = torch.device("cuda")
    task = task_of(backbone, name).to(device).train()
    replayed, run = GraphedStep(task, device, True), GraphedStep(copy.deepcopy(task), device, False)

    def observe(passes, step, size, momentum):
        torch.manual_seed(step)
        average_evenly(passes.task, 99, at_least=momentum)
        losses = passes(batch_of(size, name, device), momentum)
        gradients = [p.grad for p in passes.parameters if p.grad is not None]
        for parameter in passes.parameters:  # as an optimiser would, but alike on both sides
            parameter.data.mul_(0.99)
        parts = losses.values(), gradients, passes.task.buffers()
        return [torch.cat([value.flatten() for value in part]) for part in parts]

    for step, kind in enumerate(STEPS):
        for got, expected in zip(observe(replayed, step, *kind), observe(run, step, *kind)):  # noqa: B905
            assert (got - expected).norm() < 1e-3 * expected.norm(), step
    assert replayed.recording


@pytest.mark.parametrize("name", TASKS)
@pytest.mark.parametrize("backbone", DENSE)
def test_what_is_replayed_reads_no_value_and_draws_nothing_on_the_cpu(backbone, name):
    task, batch = task_of(backbone, name).to("meta").train(), batch_of(4, name, "meta")
    before = torch.get_rng_state()
    GraphedStep(task, torch.device("meta"), True)(batch, 0.1)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    ("backbone", "strategy", "expected"),
    [
        ("pointnet", "dae", [True, True]),
        ("minkowski", "dae", [False, False]),
        ("theirs", "dae", [False, False]),
        ("pointnet", "masked", [False, True]),
    ],
)
def test_voxels_and_foreign_code_are_never_replayed(backbone, strategy, expected, in_tmp):
    (file := in_tmp / "own.py").touch()
    plugins = {"theirs": {"backbone": file}, "masked": {"strategy": file}}
    grid = {"backbones": backbone, "strategies": strategy, "protocols": "finetune"}
    cell = smoke(plugins=plugins, grid=grid).report.metrics.shows[-1]
    assert [cell.encoder.replayable, cell.replayable] == expected


@pytest.mark.parametrize(("free", "records"), [(37, True), (16, False)])
def test_a_recording_leaves_room_for_other_jobs_on_the_gpu(free, records, monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (free, 48))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda: 11)
    monkeypatch.setattr(torch.cuda, "max_memory_allocated", lambda: 10.7)
    assert _has_room() == records
