"""A whole training step of each detector at the published size, on real frames.

Usage: detectors.py FOLDER, which has sunrgbd/sunrgbd_trainval and kitti/object/training.
Each detector runs in its own process, whose peak memory is reported.
"""

import resource
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import torch
from timing import operations, peak, seconds, seconds_in_products

from pointtransfer import build_backbone
from pointtransfer.config.loading import load_config
from pointtransfer.data.detection import kitti, sunrgbd
from pointtransfer.data.detection.prepared import Frame
from pointtransfer.registry import components
from pointtransfer.tasks.detection.feeding import loader
from pointtransfer.training.optimizers import build_optimizer

STAGES = {"votenet": "strl_indoor", "pvrcnn": "strl_outdoor"}


def real_frames(name: str, folder: Path) -> list[Frame]:
    if name == "votenet":
        return [sunrgbd.Extracted(folder / "sunrgbd/sunrgbd_trainval").frame("000001")] * 8
    return [kitti.read_frame(folder / "kitti/object/training", f"{n:06}") for n in range(6)]


def measure(folder: Path, name: str) -> None:
    torch.manual_seed(0)
    schedule = getattr(load_config({"scale": "paper"}), STAGES[name])
    detector = resolve_name(components.DETECTORS[name].detector.code)(
        build_backbone(name), schedule
    )
    frames, optimizer = (
        real_frames(name, folder),
        build_optimizer([*detector.parameters()], schedule),
    )
    load = loader(detector, frames, augment=True)

    def step() -> None:
        torch.manual_seed(0)
        losses = detector(load(frames, torch.arange(schedule.batch_size), torch.device("cpu")))
        optimizer.zero_grad()
        torch.autograd.backward([*losses.values()])
        optimizer.step()

    whole = seconds(step, at_least=10)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    shares = seconds_in_products(step) / whole, operations(step) / whole / peak()
    print(f"{name},{schedule.batch_size},{whole:.2f},{memory:.1f},{shares[0]:.2f},{shares[1]:.2f}")


if __name__ == "__main__":
    if sys.argv[2:]:
        measure(Path(sys.argv[1]), sys.argv[2])
    else:
        print("detector,scenes,seconds,peak_gb,share_in_products,share_of_peak", flush=True)
        for detector in STAGES:
            subprocess.run([sys.executable, __file__, sys.argv[1], detector], check=True)
