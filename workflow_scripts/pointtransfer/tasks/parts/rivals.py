"""The job of the answer's rivals on parts: the forest, and each category's largest part."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from pointtransfer.cells.answer import Rival
from pointtransfer.core.records import write_record
from pointtransfer.core.resources import Resources
from pointtransfer.data.batches import IGNORED
from pointtransfer.data.shapes import Shapes
from pointtransfer.tasks.forest import Forest, fit_forest
from pointtransfer.tasks.model_files import save_composed
from pointtransfer.tasks.parts.categories import Categories, notes_on
from pointtransfer.tasks.parts.outcomes import Model, outcomes_of
from pointtransfer.tasks.targets import open_parts

TREES, LEAF_POINTS, MOST_POINTS = 30, 5, 50_000  # the last is of all the training shapes together
NEIGHBOURS = (8, 32)
_LEAST_SHARE = 1e-6  # so that each has a logarithm

Arrays = Mapping[str, np.ndarray]


def run(cell: Rival, resources: Resources) -> None:
    training, *held_out = open_parts(cell)
    write_record(cell, **outcomes_of(write_model(cell, training, cell.model), training, *held_out))


def write_model(cell: Rival, training: Shapes, path: Path) -> Model:
    """Fitted on these shapes."""
    categories = Categories.of(training)
    truth, outputs = categories.truth(training), categories.outputs
    if cell.spec.learns:
        arrays = _fit_forest(training, truth, len(outputs), cell.seed)._asdict()
    else:
        sizes = np.bincount(truth[truth != IGNORED], minlength=len(outputs))
        arrays = {"frequencies": (sizes / sizes.sum()).astype(np.float32)}
    save_composed(cell, arrays, outputs, notes_on(cell.fitted_on, training), path)
    return model_of(arrays)


def model_of(arrays: Arrays) -> Model:
    """From what `write_model` stores."""

    def shares(cloud: np.ndarray) -> np.ndarray:
        if "frequencies" in arrays:
            return np.tile(arrays["frequencies"], (len(cloud), 1))
        return Forest(**arrays).shares(features_of(cloud))

    return lambda clouds: np.log(np.array(list(map(shares, clouds))) + _LEAST_SHARE)


def _fit_forest(training: Shapes, truth: np.ndarray, outputs: int, seed: int) -> Forest:
    each, features, labels = -(-MOST_POINTS // len(training)), [], []
    for row, own in zip(training.rows, truth, strict=True):
        chosen = np.flatnonzero(own != IGNORED)[:each]  # the points are in random order
        features.append(features_of(training.dataset.points[row], chosen))
        labels.append(own[chosen])
    settings = {"n_estimators": TREES, "min_samples_leaf": LEAF_POINTS, "max_features": 0.5}
    return fit_forest(np.vstack(features), np.hstack(labels), outputs, seed, **settings)


def features_of(cloud: np.ndarray, chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
    """A row for each chosen point: its place, its neighbours' spread, and the shape's size."""
    xyz, low, extent = cloud[chosen], cloud.min(0), np.ptp(cloud, axis=0)
    columns = [xyz, np.abs(xyz[:, :2]), (xyz - low) / np.maximum(extent, 1e-6)]
    columns += [np.linalg.norm(xyz[:, :axes], axis=1, keepdims=True) for axes in (2, 3)]
    _, nearest = KDTree(cloud).query(xyz, min(max(NEIGHBOURS), len(cloud)))
    for count in NEIGHBOURS:
        offsets = cloud[nearest[:, :count]] - xyz[:, None]
        columns += [offsets.mean(1), offsets.std(1)]
    return np.hstack([*columns, np.tile(np.r_[extent, cloud.std(0)], (len(xyz), 1))])
