"""Times a training step of each task: the compiled kernels against plain PyTorch.

Both sides run the same modules. The plain side stores every wide and per-edge tensor.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from itertools import product
from unittest import mock

import torch

from pointtransfer import build_backbone
from pointtransfer.data.batches import Batch
from pointtransfer.pretraining.pretrain import PretrainingTask
from pointtransfer.pretraining.strategy import Source
from pointtransfer.study.components import BACKBONES, STRATEGIES
from pointtransfer.transfer.classification import Classification

CLASSES = 40


def make_task(backbone: str, name: str, points: int) -> torch.nn.Module:
    encoder = build_backbone(backbone)
    if name in STRATEGIES:
        return PretrainingTask(encoder, name, Source(CLASSES, points), None)
    return Classification(encoder, CLASSES, name == "probe", rotate=False).train()


def seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(4):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def compare(task: torch.nn.Module, batch: Batch) -> tuple[float, float]:
    def step() -> None:
        sum(task(batch).values()).backward()

    fast = seconds(step)
    with mock.patch("pointtransfer.ops.kernels.has_kernels", return_value=False):
        return fast, seconds(step)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("backbones", nargs="*", default=list(BACKBONES))
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    print("backbone,task,batch,points,shapes_per_s,times_plain")
    tasks = [*STRATEGIES, "probe", "finetune"]
    for backbone, name, (size, points) in product(
        options.backbones, tasks, [(32, 200), (12, 2048)]
    ):
        batch = Batch(torch.randn(size, points, 3), torch.randint(CLASSES, (size,)))
        fast, plain = compare(make_task(backbone, name, points), batch)
        print(f"{backbone},{name},{size},{points},{size / fast:.1f},{plain / fast:.1f}", flush=True)


if __name__ == "__main__":
    main()
