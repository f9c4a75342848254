"""What a cell records of the split that it is scored on: enough for intervals and for pictures."""

from dataclasses import replace
from typing import Any

import numpy as np

from pointtransfer.cells.data import Selection
from pointtransfer.core.errors import UserError
from pointtransfer.data.shapes import Shapes, open_shapes

WORST_SHAPES = 12


def reserved(scored_on: Selection) -> Selection | None:
    """A cell on validation also predicts the test split, so that a winner needs no second run."""
    return replace(scored_on, splits=("test",)) if scored_on.splits == ("validation",) else None


def open_reserved(scored_on: Selection) -> Shapes | None:
    selection = reserved(scored_on)
    try:
        return open_shapes(selection) if selection else None
    except UserError:  # the chosen classes have no test shapes, which only the answer minds
        return None


def of_shapes(
    ids: np.ndarray,
    checksums: np.ndarray,
    labels: np.ndarray,
    predicted: np.ndarray,
    margins: np.ndarray,
) -> dict[str, Any]:
    """`margins` says how far the predicted class is ahead of the true one."""
    wrong = np.flatnonzero(predicted != labels)
    outcome = {
        "metrics": {"accuracy": 100 * float((predicted == labels).mean())},
        "scored_shapes": len(ids),
        "ids": ids.tolist(),
        "labels": labels.tolist(),
        "predicted": predicted.tolist(),
        "worst": wrong[np.argsort(-margins[wrong], kind="stable")][:WORST_SHAPES].tolist(),
    }
    if len(set(checksums)) < len(checksums):
        outcome["units"] = np.unique(checksums, return_inverse=True)[1].tolist()
    return outcome


def of_logits(shapes: Shapes, logits: np.ndarray) -> dict[str, Any]:
    margins = logits.max(1) - logits[np.arange(len(shapes)), shapes.labels]
    originals = shapes.dataset.originals[shapes.rows]
    return of_shapes(shapes.ids, originals, shapes.labels, logits.argmax(1), margins)
