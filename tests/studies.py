"""Small studies for tests, and running their cells without Snakemake."""

import io
import zipfile
from pkgutil import resolve_name

import numpy as np

from pointtransfer.core.resources import Resources
from pointtransfer.runner.ledger import Ledger
from pointtransfer.runner.plan import Plan


def smoke(**settings):
    return Plan({"scale": "smoke", **settings})


def one_cell(strategy="supervised", protocol="svm", target="modelnet40", source="shapenet", **more):
    grid = {"backbones": "pointnet", "strategies": strategy, "protocols": protocol}
    plan = smoke(grid=grid | {"targets": target, "source": source}, **more)
    return plan.report.metrics.shows[-1]


def make(cell):
    """Runs the cell, after whatever it needs."""
    if not Ledger().is_done(cell):
        for need in cell.needs:
            make(need)
        resolve_name(cell.job)(cell, Resources(device="cpu"))
    return cell


def write_boxes(root, classes=("flat", "tall"), train=6, test=3):
    """Clouds that fill a box whose height gives the class away."""
    rng = np.random.default_rng(0)
    for label, name in enumerate(classes):
        for split, count in (("train", train), ("test", test)):
            (root / name / split).mkdir(parents=True)
            for number in range(count):
                cloud = rng.uniform(-1, 1, (80, 3)) * [1, 1, 0.1 * 30**label]
                np.save(root / name / split / f"{name}_{split}_{number}.npy", cloud)
    return root


def zipped(root):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for file in root.rglob("*.npy"):
            archive.write(file, file.relative_to(root.parent))
    return packed.getvalue()
