"""Races each dense encoder against the customary code, through the yardstick's script."""

import json
import subprocess
import sys

import torch
from timing import operations, peak

from pointtransfer import build_backbone

BACKBONES = ("pointnet", "dgcnn", "pct", "pointmlp")
# The yardstick's PointMLP needs more than 20 GB for a batch of 64.
VARIANTS = {
    "": BACKBONES,
    "--bf16": BACKBONES,
    "--inference": BACKBONES,
    "--threads 2": BACKBONES,
    "--batch 64": BACKBONES[:3],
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


def main() -> None:
    race = [sys.executable, sys.argv[1]]
    print("backbone,options,rounds,shapes_per_s,x_stock,x_tuned,memory_share,share_of_peak")
    for options, backbones in VARIANTS.items():
        checked = [*race, "check", *backbones, *options.split()]
        if options in ("", "--bf16", "--threads 2") or "2048" in options:  # it ignores the others
            subprocess.run(checked, stdout=sys.stderr, check=True)
        for backbone in backbones:
            rounds = 1 if options or backbone == "pointmlp" else 3
            timed = [*race, "time", backbone, *options.split(), "--rounds", str(rounds)]
            name, *figures = json.loads(subprocess.check_output(timed)).values()
            share = round(share_of_peak(backbone, options, figures[0]), 2)
            print(name, options, rounds, *figures, share, sep=",", flush=True)


if __name__ == "__main__":
    main()
