"""Times every kind of job through the command that users run, at two sizes, and planning too."""

import json
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from pointtransfer.registry.components import STRATEGIES
from pointtransfer.synthetic.scannet import generate_scans

COMMAND = [Path(sys.executable).with_name("pointtransfer"), "run", "--cores", "2"]


def run(folder: Path, *options: str, **config: object) -> float:
    (folder / "config.yaml").write_text(json.dumps(config))
    start = time.perf_counter()
    subprocess.run([*COMMAND, *options], cwd=folder, capture_output=True, check=True)
    return time.perf_counter() - start


def time_jobs(folder: Path, points: int, shapes_a_class: int) -> None:
    size = {"classes": 8, "train": shapes_a_class, "test": shapes_a_class // 2}
    wall = run(
        folder,
        scale="demo",
        exhibits=["grid", "fig3", "fig4"],
        backbones=["pointnet"],
        grid={"strategies": [*STRATEGIES, "supervised+normals"]},
        points=points,
        generated=dict.fromkeys(("shapenet", "modelnet40", "modelnet10", "scanobjectnn"), size),
        **{stage: {"epochs": 3} for stage in ("pretrain", "probe", "finetune")},
    )
    taken = defaultdict(list)
    for path in folder.glob("results/demo/cells/**/*.json"):
        kind = path.parts[-3] if path.name == "encoder.json" else path.parts[-2]
        taken[kind].append(json.loads(path.read_text())["seconds"])
    case = f"{8 * shapes_a_class} shapes of {points} points"
    for kind, seconds in sorted(taken.items()):
        print(f"{kind},{case},{fmean(seconds):.2f}")
    print(f"whole run,{case},{wall:.1f}", flush=True)


def time_planning(folder: Path) -> None:
    generate_scans(folder / "scans", train=1, test=0)
    datasets = {name: {"licence_accepted": True} for name in ("shapenet", "scanobjectnn", "s3dis")}
    datasets |= {
        "shapenet": {"licence_accepted": True, "pack": "hdf5"},
        "scannet": {"path": "scans"},
    }
    seconds = run(folder, "--dry-run", scale="paper", seeds=[0, 1, 2], datasets=datasets)
    print(f"dry run,paper with three seeds,{seconds:.1f}", flush=True)


if __name__ == "__main__":
    print("job,case,seconds")
    for measure, *case in [(time_planning,), (time_jobs, 128, 16), (time_jobs, 512, 40)]:
        with TemporaryDirectory() as scratch:
            measure(Path(scratch), *case)
