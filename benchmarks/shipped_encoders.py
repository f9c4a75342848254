"""A linear classifier on the frozen features of each shipped encoder, of STRL's and of controls.

Usage: python benchmarks/shipped_encoders.py DATA [NETWORK ...]

DATA holds lidar_objects/<class>/*.xyz, checkpoints/strl_dgcnn.ckpt, and modelnet40/ with
train.h5, test.h5 and classes.txt, z up. All else about the split is decided here.
"""

import sys
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import torch
from sklearn.linear_model import RidgeClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pointtransfer import build_backbone, load_encoder
from pointtransfer.data.prepare import prepare_files
from pointtransfer.models.foreign_weights import fill
from pointtransfer.models.up_axis import expect_up
from pointtransfer.registry.catalogue import CATALOGUE
from pointtransfer.registry.shipped import SHIPPED_BY_NAME
from pointtransfer.registry.weights import OutsideWeights, checksum_of
from pointtransfer.training.statistics import calibrate

POINTS, LIDAR_FITTED, MODELNET_FITTED_EACH = 1024, 300, 40
TEN, STRL_BACKBONE = CATALOGUE["modelnet10"].classes, "dgcnn_shapes_k40"


def lidar_objects(data, rng):
    """The (clouds, labels) to fit on, and those to score on."""
    files = sorted(data.glob("lidar_objects/*/*"))
    clouds, labels = prepare_files(files, POINTS), np.array([file.parent.name for file in files])
    return [
        (clouds[at], labels[at]) for at in np.split(rng.permutation(len(files)), [LIDAR_FITTED])
    ]


def modelnet10(data, rng):
    classes = np.array((data / "modelnet40/classes.txt").read_text().split())

    def read(split):
        with h5py.File(data / f"modelnet40/{split}.h5") as file:
            labels = classes[file["label"][:].ravel()]
            kept = np.flatnonzero(np.isin(labels, TEN))
            return file["data"][kept][:, :POINTS].astype(np.float32), labels[kept]

    clouds, labels = read("train")
    at = np.ravel(
        [rng.permutation(np.flatnonzero(labels == c))[:MODELNET_FITTED_EACH] for c in TEN]
    )
    return (clouds[at], labels[at]), read("test")


def untrained(backbone, width, clouds):
    torch.manual_seed(0)
    network = build_backbone(backbone, width)
    calibrate(network, lambda at: network(torch.from_numpy(clouds)[at]), len(clouds))
    return network


def strl(path):
    network = build_backbone(STRL_BACKBONE)
    weights = OutsideWeights("strl", path, checksum_of(path), "y", None, ())
    fill(network, weights, torch.rand(2, POINTS, 3))
    expect_up(network, weights.up)
    return network


@torch.no_grad()
def features(network, clouds):
    return torch.cat([network.eval()(part) for part in torch.from_numpy(clouds).split(16)]).numpy()


def main(data, chosen):
    rng = np.random.default_rng(0)
    datasets = {"lidar_objects": lidar_objects(data, rng), "modelnet10": modelnet10(data, rng)}
    networks = {}  # each is made from the clouds to fit on
    for name, one in SHIPPED_BY_NAME.items():
        networks[name] = lambda clouds, name=name: load_encoder(name)
        networks[f"{name}_untrained"] = partial(untrained, one.backbone, one.width)
    networks["strl"] = lambda clouds: strl(data / "checkpoints/strl_dgcnn.ckpt")
    networks["strl_untrained"] = partial(untrained, STRL_BACKBONE, 1)

    print("network,dataset,fitted,scored,errors,accuracy")
    for name in chosen or networks:
        for dataset, ((fitted, labels), (scored, truth)) in datasets.items():
            network = networks[name](fitted)
            # The penalty is chosen by leaving out each fitted shape in turn.
            head = make_pipeline(StandardScaler(), RidgeClassifierCV(np.logspace(1, 4, 7)))
            head.fit(features(network, fitted), labels)
            wrong = head.predict(features(network, scored)) != truth
            counts = len(fitted), len(scored), wrong.sum()
            print(name, dataset, *counts, f"{100 - 100 * wrong.mean():.1f}", sep=",", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
