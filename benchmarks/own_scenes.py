"""Runs `init`, `run` and `predict` on labelled scenes as a user would, and scores the result.

    python benchmarks/own_scenes.py TRAIN TEST [--study FOLDER]

Both folders hold LAS, LAZ or PLY files, whose labels are numbers. The run never sees TEST.
Points of label 0 are not scored, and mIoU is over the classes that occur or are predicted.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.metrics import jaccard_score

from pointtransfer.io.formats import read_shape
from pointtransfer.io.ply_parts import CLASS
from pointtransfer.io.point_labels import label_column


def timed(folder: Path, *commands: list[object]) -> None:
    began = time.perf_counter()
    for words in commands:
        command = [sys.executable, "-m", "pointtransfer", *map(str, words)]
        subprocess.run(command, cwd=folder, check=True)
    print(f"{commands[0][0]} took {time.perf_counter() - began:.0f} s", flush=True)


def labels_in(file: Path) -> np.ndarray:
    columns = read_shape(file).columns()
    return columns[CLASS if CLASS in columns else label_column(columns, None)].astype(int)


def benchmark(train: Path, test: Path, study: Path) -> None:
    files = sorted(test.iterdir())
    outputs = [study / "labelled" / file.name for file in files]
    study.mkdir(parents=True, exist_ok=True)
    timed(study, ["init", ".", "--data", train])
    timed(study, ["run"])
    pairs = zip(files, outputs, strict=True)
    timed(study, *(["predict", "results/own", file, "--output", out] for file, out in pairs))
    truth, predicted = (np.concatenate(list(map(labels_in, own))) for own in (files, outputs))
    truth, predicted = truth[truth > 0], predicted[truth > 0]
    each = 100 * jaccard_score(truth, predicted, average=None)
    for label, iou in zip(np.union1d(truth, predicted), each, strict=True):
        print(f"class {label}: IoU {iou:.1f}")
    print(f"miou {each.mean():.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--study", type=Path, help="a new folder in which to keep the run")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        study = options.study or Path(scratch)
        benchmark(options.train.resolve(), options.test.resolve(), study.resolve())


if __name__ == "__main__":
    main()
