"""The learners whose model is one head on a row of features: the hybrid and the rivals.

The row is the encoder's global feature if there is an encoder, then the cloud's descriptors, and
then the measures of each of the model's `features`.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from pointtransfer.cells.answer import Rival
from pointtransfer.cells.transfer import Hybrid
from pointtransfer.core.resources import Resources
from pointtransfer.data.measures import WITH_UNITS
from pointtransfer.data.preprocessing import preprocessing_of
from pointtransfer.data.shapes import Shapes
from pointtransfer.tasks.classification.descriptors import describe
from pointtransfer.tasks.classification.feature_files import last_layer
from pointtransfer.tasks.classification.heads import Constant, Head, fit_ridge
from pointtransfer.tasks.classification.learners import Learner, Model
from pointtransfer.tasks.classification.outcomes import margins_of
from pointtransfer.tasks.forest import fit_forest
from pointtransfer.tasks.model_files import save_composed
from pointtransfer.training.finite import require_comparable

HAND_MADE_WEIGHT = 0.7  # of each such block, where the encoder's has 1
FEWEST_TREES, MOST_TREES, MOST_LEAVES = 10, 200, 2000
_MOST_SHARES = 5_000_000  # in a forest's leaves, at 4 bytes each
_CLOUDS_AT_ONCE = 256


def hybrid(cell: Hybrid, shapes: Shapes, resources: Resources) -> Learner:
    require_comparable(encoded := last_layer(cell.features))
    blocks = [encoded, *_hand_made(cell, shapes)]
    weights = [1, *[HAND_MADE_WEIGHT] * (len(blocks) - 1)]

    def fit(places: np.ndarray) -> Head:
        own = [block[places] for block in blocks]
        return fit_ridge(own, weights, shapes.labels[places], len(shapes.classes))

    return partial(_model, cell, shapes, np.hstack(blocks), fit)


def forest(cell: Rival, shapes: Shapes, resources: Resources) -> Learner:
    rows, classes = np.hstack(_hand_made(cell, shapes)), len(shapes.classes)

    def fit(places: np.ndarray) -> Head:
        leaves = max(2 * classes, min(len(places), MOST_LEAVES))
        trees = min(max(_MOST_SHARES // (leaves * classes), FEWEST_TREES), MOST_TREES)
        settings = {"n_estimators": trees, "max_leaf_nodes": leaves, "class_weight": "balanced"}
        return fit_forest(rows[places], shapes.labels[places], classes, cell.seed, **settings)

    return partial(_model, cell, shapes, rows, fit)


def largest_class(cell: Rival, shapes: Shapes, resources: Resources) -> Learner:
    in_folds = np.flatnonzero(shapes.dataset.splits[shapes.rows] != "test")

    def fit(places: np.ndarray) -> Head:
        # Or among classes of one size, each fold would get the class that it has least of.
        places = np.union1d(places, in_folds) if cell.folds else places
        counts = np.bincount(shapes.labels[places], minlength=len(shapes.classes))
        return Constant((counts / counts.sum()).astype(np.float32))

    return partial(_model, cell, shapes, np.zeros((len(shapes), 0)), fit)


def _hand_made(cell: Hybrid | Rival, shapes: Shapes) -> list[np.ndarray]:
    batches = np.split(shapes.rows, range(_CLOUDS_AT_ONCE, len(shapes), _CLOUDS_AT_ONCE))
    described = np.concatenate([describe(shapes.dataset.points[rows]) for rows in batches])
    return [described, *(shapes.dataset.measures[name][shapes.rows] for name in cell.measures)]


def _model(
    cell: Hybrid | Rival,
    shapes: Shapes,
    rows: np.ndarray,
    fit: Callable[[np.ndarray], Head],
    fitted: np.ndarray,
) -> Model:
    head = fit(fitted)

    def predict(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shares = head.shares(rows[places])
        return shares.argmax(1), margins_of(shares, shapes.labels[places])

    def save(path: Path) -> None:
        measures, own = shapes.dataset.measures, shapes.rows[fitted]
        seen = {
            k: np.exp(measures[k][own, 0], dtype=float) for k in cell.measures if k in WITH_UNITS
        }
        notes = preprocessing_of(cell.fitted_on, shapes.points_each) | {
            "features": json.dumps(cell.measures),
            "magnitudes": json.dumps({name: [v.min(), v.max()] for name, v in seen.items()}),
        }
        save_composed(cell, head._asdict(), shapes.classes, notes, path)

    return Model(predict, save)
