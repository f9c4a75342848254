"""An SVM on each layer of the untrained networks that `init --data` sets up, on real clouds.

Usage: python benchmarks/untrained_layers.py MODELNET40/train.h5
"""

import sys

import h5py
import numpy as np
import torch

from pointtransfer import build_backbone
from pointtransfer.tasks.classification.svm import fit_svm
from pointtransfer.training.statistics import calibrate

CLASSES, EACH, POINTS, SEEDS = 10, 30, 256, 3
WIDTHS = {"pointnet": 0.25, "dgcnn": 0.25, "pct": 0.25, "pointmlp": 0.125, "minkowski": 0.125}
BRANCH_ENDS = ("branch.1.norm.weight", "second.norm.weight")


@torch.no_grad()
def accuracies(name, seed, without_branches, clouds, labels):
    """Even rows are fitted on, and odd ones scored."""
    torch.manual_seed(seed)
    network = build_backbone(name, WIDTHS[name])
    for key, weight in network.named_parameters():
        if without_branches and key.endswith(BRANCH_ENDS):
            weight.zero_()
    calibrate(network, lambda rows: network(clouds[2 * rows]), len(clouds) // 2)
    layers = range(1, network.depth + 1)
    batches = [network.encode(batch, layers).pooled for batch in clouds.split(32)]
    for layer in layers:
        rows = torch.cat([batch[layer] for batch in batches]).numpy()
        yield 100 * (fit_svm(rows[::2], labels[::2])(rows[1::2]) == labels[1::2]).mean()


def main(path):
    with h5py.File(path) as file:
        labels = file["label"][:].ravel()
        rows = np.concatenate([np.flatnonzero(labels == c)[: 2 * EACH] for c in range(CLASSES)])
        clouds = torch.tensor(file["data"][:, :POINTS][rows], dtype=torch.float32)
    cases = [*((name, False) for name in WIDTHS), ("pointmlp", True), ("minkowski", True)]
    for name, bare in cases:
        runs = [list(accuracies(name, seed, bare, clouds, labels[rows])) for seed in range(SEEDS)]
        print(name + " without residual branches" * bare, np.mean(runs, 0).round())


if __name__ == "__main__":
    main(sys.argv[1])
