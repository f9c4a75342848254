"""An SVM on each variant of the untrained control, and which the pipeline's rule would choose.

Usage: python benchmarks/untrained_layers.py MODELNET40/train.h5
"""

import sys
from types import SimpleNamespace

import h5py
import numpy as np
import torch

from pointtransfer import build_backbone
from pointtransfer.data.shapes import Shapes
from pointtransfer.tasks.classification.control import ridge_accuracy, through_variants
from pointtransfer.tasks.classification.svm import fit_svm
from pointtransfer.tasks.encoders import calibrate_on
from pointtransfer.tasks.inference import infer

FITTED, SCORED, POINTS = 25, 15, 256  # shapes of each class, and points of each shape
WIDTHS = {"pointnet": 0.25, "dgcnn": 0.25, "pct": 0.125, "pointmlp": 0.125, "minkowski": 0.125}
CPU = torch.device("cpu")


def main(path):
    with h5py.File(path) as file:
        labels = file["label"][:].ravel().astype(np.int64)
        dataset = SimpleNamespace(points=file["data"][:, :POINTS].astype(np.float32))
    rng = np.random.default_rng(0)
    rows = np.array(
        [rng.permutation(np.flatnonzero(labels == c))[: FITTED + SCORED] for c in range(40)]
    )
    fitted, scored = (
        Shapes(dataset, own.ravel(), (), labels[own.ravel()]) for own in np.hsplit(rows, [FITTED])
    )
    for name, width in WIDTHS.items():
        torch.manual_seed(0)
        network = build_backbone(name, width)
        calibrate_on(network, fitted, 0, CPU)
        for variant in through_variants(network, fitted, 0, CPU):
            own, held_out = (infer(network, shapes, CPU) for shapes in (fitted, scored))
            svm = 100 * (fit_svm(own, fitted.labels)(held_out) == scored.labels).mean()
            ridge = ridge_accuracy(own, fitted.labels, held_out, scored.labels)
            print(f"{name}, {variant}: SVM {svm:.1f}, ridge {ridge:.1f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
