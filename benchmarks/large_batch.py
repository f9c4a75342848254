"""The peak memory of a PointNet step on 1,024 shapes of 2,048 points, in two views each.

`plain` is the code that a GPU gets, run on the CPU. Each figure is the growth of a new process.
"""

import resource
import subprocess
import sys
import time

import torch

from pointtransfer import build_backbone
from pointtransfer.ops import kernels
from pointtransfer.pretraining.pretrain import PretrainingTask
from pointtransfer.pretraining.strategy import Source
from pointtransfer.transforms.batch import Batch

SHAPES, POINTS = 1024, 2048


def measure(strategy: str, path: str) -> None:
    if path == "plain":
        kernels.has_kernels = lambda tensor: False
    task = PretrainingTask(build_backbone("pointnet"), strategy, Source(0, POINTS), None)

    def step(count: int) -> None:
        table = torch.randint(POINTS, (count, POINTS, 10), dtype=torch.int16)
        batch = Batch(torch.randn(count, POINTS, 3), torch.zeros(count), neighbours=table)
        task(batch)[strategy].backward()

    step(2)
    idle, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    step(SHAPES)
    grown = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - idle) * 1024
    print(f"{strategy},{path},{grown / 1e9:.1f},{time.perf_counter() - start:.0f}")


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(*sys.argv[1:])
    else:
        print("strategy,path,peak_gb,seconds", flush=True)
        for case in [("strl", "kernels"), ("strl", "plain")]:
            subprocess.run([sys.executable, __file__, *case], check=True)
