"""The job that scores a learner on a split or by cross-validation, and fitting the winner again."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pointtransfer.cells.answer import CrossValidated, Rival
from pointtransfer.cells.transfer import Transfer
from pointtransfer.core.errors import UserError
from pointtransfer.core.records import divergence_of, read_record, write_record
from pointtransfer.core.resources import Resources
from pointtransfer.data.manifests import read_manifest
from pointtransfer.data.shapes import Shapes
from pointtransfer.tasks.classification import outcomes
from pointtransfer.tasks.classification.folds import NO_FOLD, assign_folds, is_clearly_behind
from pointtransfer.tasks.classification.learners import Learner, open_learner

log = logging.getLogger(__name__)


def run(cell: Transfer | Rival, resources: Resources) -> None:
    # A checkpoint holds one training, and a cross-validation has several.
    shapes, fit = open_learner(cell, replace(resources, checkpoint=None))
    fitted, scored = (_places(shapes, *part.splits) for part in (cell.fitted_on, cell.scored_on))
    if isinstance(cell, Rival | CrossValidated) and cell.folds:
        fitted = np.union1d(fitted, scored)
        outcome = _cross_validate(cell, shapes, fit, fitted)
    else:
        outcome = {}
    if "stopped" not in outcome:
        model = fit(fitted)
        outcome = outcome or _outcome(shapes.at(scored), *model.predict(scored))
        if "test" not in cell.scored_on.splits and len(test := _places(shapes, "test")):
            outcome["test"] = _outcome(shapes.at(test), *model.predict(test))
            outcome["test"]["drawn"] = _is_test_drawn(cell)
        if cell.extras:
            model.save(cell.model)
    how = (
        "by cross-validation" if "folds" in outcome else f"of the {cell.scored_on.splits[0]} split"
    )
    message = "Accuracy %.1f%% on %d shapes %s" + ". It stops early." * ("stopped" in outcome)
    log.info(message, outcome["metrics"]["accuracy"], outcome["scored_shapes"], how)
    sizes = {"fitted_shapes": len(fitted), "points": shapes.points_each}
    write_record(cell, **sizes, classes=shapes.classes, **outcome)


def refit(
    cell: Transfer | Rival, path: Path, may_take_test: bool, resources: Resources
) -> dict[str, Any]:
    """Writes the cell's model, fitted on all the labels but those of a test split of the user's."""
    shapes, fit = open_learner(cell, resources)
    splits = ["train", "validation", *["test"] * (may_take_test and _is_test_drawn(cell))]
    fit(places := _places(shapes, *splits)).save(path)
    return {"fitted_shapes": len(places), "fitted_splits": splits}


def _cross_validate(
    cell: Rival | CrossValidated, shapes: Shapes, fit: Learner, places: np.ndarray
) -> dict[str, Any]:
    """Each shape's outcome under the model that was fitted without its fold."""
    labels, families = shapes.labels[places], shapes.families[places]
    folds = assign_folds(labels, families, cell.folds)
    if (folds == NO_FOLD).all():
        raise UserError(
            f"'{cell.fitted_on.name}' cannot be cross-validated, since each of its groups is the "
            "only one of some class. Set 'answer.folds' to 0."
        )
    predicted, margins = np.zeros_like(labels), np.zeros(len(labels))
    leaders = _right_shapes(cell, folds != NO_FOLD)
    done, notes = np.zeros(len(labels), bool), {}
    for count, fold in enumerate(np.unique(folds[folds != NO_FOLD])):
        right = (predicted == labels)[done]
        if any(is_clearly_behind(right, leader[done], families[done]) for leader in leaders):
            notes["stopped"] = count
            break
        own = folds == fold
        predicted[own], margins[own] = fit(places[~own]).predict(places[own])
        done |= own
    outcome = _outcome(shapes.at(places[done]), predicted[done], margins[done])
    return outcome | {"folds": folds[done].tolist(), **notes}


def _right_shapes(cell: Rival | CrossValidated, is_scored: np.ndarray) -> np.ndarray:
    """(leaders, shapes): which shapes each of the cell's leaders got right."""
    leaders = cell.leaders if isinstance(cell, CrossValidated) else ()
    records = [read_record(one) for one in leaders if not divergence_of(one)]
    right = np.zeros((len(records), len(is_scored)), bool)
    for row, record in zip(right, records, strict=True):
        row[is_scored] = np.equal(record["predicted"], record["labels"])
    return right


def _places(shapes: Shapes, *splits: str) -> np.ndarray:
    return np.flatnonzero(np.isin(shapes.dataset.splits[shapes.rows], splits))


def _outcome(shapes: Shapes, predicted: np.ndarray, margins: np.ndarray) -> dict[str, Any]:
    outcome = outcomes.of_shapes(shapes.ids, shapes.families, shapes.labels, predicted, margins)
    return outcome | {"rows": shapes.rows.tolist()}  # of the prepared dataset


def _is_test_drawn(cell: Transfer | Rival) -> bool:
    """At random from the user's training shapes, since the dataset came without a test split."""
    return "test" in read_manifest(cell.fitted_on.prepared.folder).get("drawn_splits", ())
