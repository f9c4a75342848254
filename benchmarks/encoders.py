"""Races each dense encoder against the customary code, through the yardstick's script."""

import json
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import torch
from timing import operations, peak

from pointtransfer import build_backbone

BACKBONES = ("pointnet", "dgcnn", "pct", "pointmlp")
VARIANTS = {
    "": BACKBONES,
    "--bf16": BACKBONES,
    "--inference": BACKBONES,
    "--threads 2": BACKBONES,
    "--batch 64": BACKBONES[:3],  # the yardstick's PointMLP would need over 20 GB
    "--batch 12 --points 2048": BACKBONES,
}


def share_of_peak(backbone: str, options: str, rate: float) -> float:
    torch.set_num_threads(1)
    trains = options != "--inference"
    net, clouds = build_backbone(backbone).train(trains), torch.randn(2, 1024, 3)

    def count(clouds: torch.Tensor) -> int:
        return operations(lambda: net(clouds).sum().backward() if trains else net(clouds))

    clouds = clouds.repeat(1, 2, 1) + torch.randn(2, 2048, 3) if "2048" in options else clouds
    each = (count(clouds.repeat(2, 1, 1)) - count(clouds)) / len(clouds)
    threads = 2 if "threads" in options else 1
    return rate * each / threads / peak(torch.bfloat16 if "bf16" in options else torch.float32)


def race(*arguments: str) -> dict:
    return json.loads(subprocess.check_output([sys.executable, sys.argv[1], "time", *arguments]))


def measure(backbone: str, options: str) -> dict:
    """The variants leave out the sides that no target names, which take most of the time."""
    if not options:
        return race(backbone, "--rounds", "3" if backbone == "pointnet" else "1")
    ours = race(*options.split(), "--only", "ours", backbone)
    figures = {"shapes_per_s": round(ours["rate"], 2)}
    if options != "--bf16":
        stock = race(*options.split(), "--only", "stock", backbone)
        figures["x_stock"] = round(ours["rate"] / stock["rate"], 2)
        figures["memory_share"] = round(ours["megabytes"] / stock["megabytes"], 2)
    else:
        figures["x_float32"] = round(ours["rate"] / race("--only", "ours", backbone)["rate"], 2)
    return figures


def main(chosen: dict[str, tuple[str, ...]] = VARIANTS) -> None:
    columns = ("shapes_per_s", "x_stock", "x_tuned", "x_float32", "memory_share", "share_of_peak")
    print("backbone", "options", *columns, sep=",", flush=True)
    # Apart, because a process starts with its parent's peak memory.
    with ProcessPoolExecutor(1) as apart:
        for options, backbones in chosen.items():
            for backbone in backbones:
                found = measure(backbone, options)
                share = apart.submit(share_of_peak, backbone, options, found["shapes_per_s"])
                found["share_of_peak"] = round(share.result(), 2)
                print(backbone, options, *(found.get(c, "") for c in columns), sep=",", flush=True)


if __name__ == "__main__":
    main()
