"""Times a whole training step of each strategy and protocol, at two sizes, on one thread.

With --twins, it races the later backbones against their plain twins under torch.compile.
"""

import argparse
import sys
from collections.abc import Callable
from itertools import product
from pathlib import Path

import torch
from timing import operations, peak, seconds

from pointtransfer import build_backbone
from pointtransfer.config.schedules import Magnitudes
from pointtransfer.ops.neighbours import nearest, take, within
from pointtransfer.ops.sampling import farthest
from pointtransfer.pretraining.pretrain import PretrainingTask
from pointtransfer.pretraining.strategy import Source
from pointtransfer.registry.components import MODERN_BACKBONES, STRATEGIES
from pointtransfer.tasks.classification.network import Classification
from pointtransfer.transforms import augment
from pointtransfer.transforms.batch import Batch
from pointtransfer.transforms.strl_views import neighbour_table

CLASSES = 40
SIZES = [(32, 200), (12, 2048)]
RACED_SIZE = (32, 1024)


def ellipsoids(size: int, points: int) -> torch.Tensor:
    return torch.nn.functional.normalize(torch.randn(size, points, 3), dim=-1) * torch.rand(3)


def step_of(task: torch.nn.Module, loss: Callable[[], torch.Tensor]) -> Callable[[], None]:
    trained = [p for p in task.train().parameters() if p.requires_grad]
    optimizer = torch.optim.Adam(trained, fused=True)

    def step() -> None:
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()

    return step


def measure(backbone: str, name: str, size: int, points: int) -> tuple[float, float, float]:
    """Shapes a second, the share of a step that makes its batch, and the share of the peak."""
    encoder, labels = build_backbone(backbone), torch.randint(CLASSES, (size,))
    clouds = ellipsoids(size, points)
    table = neighbour_table(clouds) if name in ("strl", "simclr") else None

    def load() -> Batch:
        order = torch.randperm(size)
        return Batch(clouds[order], labels, neighbours=None if table is None else table[order])

    if name in STRATEGIES:
        task = PretrainingTask(encoder, name, Source(CLASSES, points), None)
        views = task.strategy.views
    else:
        task, views = Classification(encoder, CLASSES, name == "probe", False), augment.for_transfer
    step = step_of(task, lambda: sum(task(load()).values()))
    whole, batching = seconds(step), seconds(lambda: views(load()), 0.1)
    return size / whole, batching / whole, operations(step) / whole / peak()


def race(backbone: str, name: str) -> tuple[float, float, float]:
    """Our shapes a second, the twin's, and our share of the peak. `name` is finetune or mae."""
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    import plain_networks as plain
    import plain_ptv3

    # The twins' own searches are too slow to make a fair rival, so they get ours.
    plain.pick, plain.farthest = take, torch.compiler.disable(farthest)
    plain.neighbours = torch.compiler.disable(lambda at, xyz, k: nearest(xyz, k, at))
    plain.ball = torch.compiler.disable(lambda at, xyz, radius, k: within(xyz, radius, k, at))
    size, points = RACED_SIZE
    batch = Batch(ellipsoids(size, points), torch.randint(CLASSES, (size,)))
    if name == "mae":
        source = Source(CLASSES, points, magnitudes=Magnitudes(masked=0.6))
        task = PretrainingTask(build_backbone(backbone), name, source, None)
        views = task.strategy.views(batch)
        patches = views.points.unflatten(1, (task.strategy.visible, -1)), views.clean
    else:
        task = Classification(build_backbone(backbone), CLASSES, False, False)
    twin = plain.plain_copy(task)
    if backbone == "ptv3":  # the twin gets its neighbours and patches for nothing
        known = plain_ptv3.structure(twin.encoder, batch.points)
        plain_ptv3.structure = lambda net, points: known

    def plain_loss() -> torch.Tensor:
        if name == "mae":
            return plain.mae_loss(twin.encoder, twin.strategy, *patches)
        logits = twin.head(plain.global_feature(backbone, twin.encoder, batch.points))
        return torch.nn.functional.cross_entropy(logits, batch.labels)

    step = step_of(task, lambda: sum(task(batch).values()))
    ours, theirs = seconds(step, 3), seconds(step_of(twin, torch.compile(plain_loss)), 3)
    return size / ours, size / theirs, operations(step) / ours / peak()


def race_all(backbones: list[str]) -> None:
    print("backbone,task,shapes_per_s,compiled_twin_shapes_per_s,x_compiled,share_of_peak")
    for backbone in backbones:
        for name in ["finetune", *["mae"] * build_backbone(backbone, 0.125).takes_patches]:
            ours, theirs, of_peak = race(backbone, name)
            figures = f"{ours:.1f},{theirs:.1f},{ours / theirs:.2f},{of_peak:.2f}"
            print(backbone, name, figures, sep=",", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backbones", nargs="*")
    parser.add_argument("--twins", action="store_true")
    given = parser.parse_args()
    torch.set_num_threads(1)
    if given.twins:
        race_all(given.backbones or list(MODERN_BACKBONES))
        return
    backbones = given.backbones or ["pointnet", "dgcnn", "minkowski"]
    print("backbone,task,batch,points,shapes_per_s,batching_share,share_of_peak")
    tasks = [*STRATEGIES, "probe", "finetune"]
    for backbone, name, size in product(backbones, tasks, SIZES):
        rate, batching, of_peak = measure(backbone, name, *size)
        print(
            backbone, name, *size, f"{rate:.1f},{batching:.3f},{of_peak:.2f}", sep=",", flush=True
        )


if __name__ == "__main__":
    main()
