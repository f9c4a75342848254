"""The arithmetic that one shape takes in a training step. Unlike a time, no machine changes it."""

import torch
from torch import Tensor, nn
from torch.autograd.graph import saved_tensors_hooks
from torch.utils.flop_counter import FlopCounterMode

from pointtransfer.analysis.layers import spaced
from pointtransfer.cells.analysis import Operations
from pointtransfer.cells.training import Pretraining
from pointtransfer.core.records import read_brief, write_record
from pointtransfer.core.resources import Resources
from pointtransfer.data.batches import load_batch
from pointtransfer.data.scans.prepared import Scans
from pointtransfer.data.shapes import open_shapes
from pointtransfer.data.sources import with_normals
from pointtransfer.models.backbone import Backbone
from pointtransfer.ops import kernels
from pointtransfer.pretraining.pretrain import PretrainingTask
from pointtransfer.pretraining.strategy import Source
from pointtransfer.pretraining.temporal import load_views
from pointtransfer.tasks.classification.network import Classification
from pointtransfer.tasks.encoders import weights_of
from pointtransfer.training.seeds import seed_for
from pointtransfer.transforms.batch import Batch

SHAPES = 8  # for fine-tuning, where a batch costs the sum of its shapes
_CPU = torch.device("cpu")


def run(cell: Operations, resources: Resources) -> None:
    encoder = weights_of(cell.encoder)
    shapes, plan = spaced(open_shapes(cell.shapes), SHAPES), cell.encoder.pretraining
    seed_for(cell.encoder.seed, "operations")
    task = Classification(encoder, len(shapes.classes), frozen=False, rotate=False)
    finetune = operations_in(task, load_batch(shapes, torch.arange(SHAPES), _CPU)) / SHAPES
    write_record(
        cell,
        shapes=SHAPES,
        points=shapes.points_each,
        finetune=finetune,
        pretrain=_of_pretraining(encoder, plan, read_brief(cell.encoder)["shapes"]) if plan else 0,
    )


def operations_in(task: nn.Module, batch: Batch) -> int:
    """The multiplications and additions of the matrix products, forwards and backwards."""
    counter = FlopCounterMode(display=False)
    with kernels.plain_pytorch(), saved_tensors_hooks(_hollow, torch.Tensor.contiguous), counter:
        losses = task.train()(batch).values()
        torch.autograd.backward([loss for loss in losses if loss.requires_grad])
    return counter.get_total_flops()


def _hollow(saved: Tensor) -> Tensor:
    """Only sizes matter to the count, and a batch's activations may not fit a CPU job's memory."""
    return saved.new_ones(()).expand(saved.shape) if saved.is_floating_point() else saved


def _of_pretraining(encoder: Backbone, plan: Pretraining, examples: int) -> float:
    count = min(examples, plan.schedule.batch_size)  # a contrastive loss depends on all of it

    def task_for(classes: int, points: int) -> PretrainingTask:
        source = Source(classes, points, plan.is_temporal, plan.magnitudes)
        return PretrainingTask(encoder, plan.objective, source, plan.regularised_layer, plan.own)

    if plan.is_temporal:
        scans, task = Scans.open(plan.source.prepared.folder), task_for(0, plan.schedule.points)
        views = load_views(plan.magnitudes, scans, torch.arange(count), _CPU)
        return operations_in(task, views) / count
    shapes = spaced(open_shapes(plan.source), count)
    shapes = with_normals(shapes, plan.normals) if plan.normals else shapes
    task = task_for(len(shapes.classes), shapes.points_each)
    batch = task.strategy.loader(shapes, _CPU)(shapes, torch.arange(count), _CPU)
    return operations_in(task, batch) / count
