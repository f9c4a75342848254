"""Checks and times each backbone's fine-tuning step on a GPU. Prints CSV.

`error` compares the first step's loss and gradients with the `pytorch` engine's. With the
yardstick's file of customary encoders, it also races those: as they are, and at their best,
compiled and replayed in bfloat16.
"""

import argparse
import copy
import importlib
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pointtransfer import build_backbone, engines
from pointtransfer.engines import BUILT_IN
from pointtransfer.ops import precision
from pointtransfer.ops.sampling import farthest
from pointtransfer.registry.components import BACKBONES
from pointtransfer.tasks.classification.network import Classification
from pointtransfer.training.graphed_step import GraphedStep
from pointtransfer.transforms.batch import Batch

DEVICE = torch.device("cuda")
CLOUDS, POINTS, CLASSES = 32, 1024, 40
# Rounding can swap a neighbour or the winner of a maximum, and a network magnifies that.
TOLERANCE = 0.1


class Variant(NamedTuple):
    name: str
    task: Classification
    replayed: bool
    bfloat16: bool = False
    engine: str = BUILT_IN


class Measured(NamedTuple):
    ms: float
    peak_gb: float
    first_step: tuple[Tensor, Tensor]  # its loss and gradients


class Autocast(nn.Module):
    def __init__(self, encoder: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, points: Tensor) -> Tensor:
        with torch.autocast(DEVICE.type, torch.bfloat16, cache_enabled=False):
            return self.encoder(points).float()


def customary_encoders(file: Path) -> dict[str, type[nn.Module]]:
    """With our kernel for farthest points, as public code has a CUDA one."""
    sys.path.append(str(file.parent))
    textbook = importlib.import_module(file.stem)
    take, nearest, sample = textbook.take, textbook.nearest, torch.compiler.disable(farthest)

    def neighbourhoods(xyz: Tensor, rows: Tensor, k: int) -> tuple[Tensor, Tensor, Tensor]:
        picks = sample(xyz, xyz.shape[1] // 2)
        anchors = take(xyz, picks)
        return anchors, take(rows, picks)[:, :, None], take(rows, nearest(anchors, xyz, k))

    textbook.neighbourhoods = neighbourhoods
    return textbook.ENCODERS


def variants(backbone: str, customary: type[nn.Module] | None) -> Iterator[Variant]:
    ours = Classification(build_backbone(backbone), CLASSES, frozen=False, rotate=False)
    replays = BACKBONES[backbone].replayable

    def holding(encoder: nn.Module) -> Classification:
        task = copy.deepcopy(ours)
        task.encoder = encoder
        return task

    yield Variant("pytorch engine", copy.deepcopy(ours), replays, engine="pytorch")
    yield Variant("ours", copy.deepcopy(ours), replays)
    yield Variant("ours bf16", copy.deepcopy(ours), replays, bfloat16=True)
    if customary:
        yield Variant("customary", holding(customary()), False)
        best = holding(Autocast(torch.compile(customary())))
        yield Variant("customary compiled bf16", best, True, bfloat16=True)


def stepper(variant: Variant, batch: Batch) -> Callable[[], Tensor]:
    passes = GraphedStep(variant.task.to(DEVICE).train(), DEVICE, variant.replayed)
    optimizer = torch.optim.SGD(passes.parameters, 0.001, 0.9, fused=True)

    def step() -> Tensor:
        torch.manual_seed(0)
        with engines.using(gpu_kernels=variant.engine), precision.mixed(variant.bfloat16):
            (loss,) = passes(batch, 0.1).values()
        optimizer.step()
        return loss

    return step


def measure(variant: Variant, batch: Batch) -> Measured:
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    before, step = torch.cuda.memory_allocated(), stepper(variant, batch)
    loss = step().cpu()
    gradients = torch.cat([p.grad.flatten().cpu() for p in variant.task.parameters()])
    peak = torch.cuda.max_memory_allocated() - before
    times = []
    for _ in range(4):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(4):  # the host may run ahead, as it does in training
            step()
        torch.cuda.synchronize()
        times.append(1e3 * (time.perf_counter() - start) / 4)
    return Measured(statistics.median(times[1:]), peak / 1e9, (loss, gradients))


def some_batch() -> Batch:
    """Ellipsoids, since a network on voxels works harder on a solid than on a surface."""
    torch.manual_seed(0)
    sphere = nn.functional.normalize(torch.randn(CLOUDS, POINTS, 3), dim=-1)
    return Batch((sphere * torch.rand(CLOUDS, 1, 3)).to(DEVICE), torch.arange(CLOUDS).to(DEVICE))


def race(backbone: str, customary: type[nn.Module] | None) -> bool:
    batch = some_batch()
    rows = {variant.name: measure(variant, batch) for variant in variants(backbone, customary)}
    pairs = zip(rows["ours"].first_step, rows["pytorch engine"].first_step, strict=True)
    error = torch.stack([(a - b).norm() / b.norm() for a, b in pairs]).max().item()
    for name, (ms, peak_gb, _) in rows.items():
        off = f"{error:.0e}" if name == "ours" else ""
        print(f"{backbone},{name},{ms:.2f},{ms / rows['ours'].ms:.2f},{peak_gb:.1f},{off}")
    return error < TOLERANCE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("customary", nargs="?", type=Path, help="the yardstick's textbook.py")
    file = parser.parse_args().customary
    if not torch.cuda.is_available():
        parser.error("PyTorch sees no GPU")
    encoders = customary_encoders(file) if file else {}
    print("backbone,variant,ms,times_ours,peak_gb,error")
    verdicts = [race(backbone, encoders.get(backbone)) for backbone in BACKBONES]
    sys.exit(0 if all(verdicts) else "Error: the kernels disagree with plain PyTorch.")


if __name__ == "__main__":
    main()
