"""What a cell records of the split that it is scored on: enough for intervals and for pictures."""

from contextlib import suppress
from typing import Any

import numpy as np

from pointtransfer.cells.transfer import OnTarget
from pointtransfer.core.errors import UserError
from pointtransfer.data.shapes import Shapes, open_shapes
from pointtransfer.data.sources import refuse_overlap

WORST_SHAPES = 12


def open_target(cell: OnTarget) -> list[Shapes]:
    """The shapes to fit on, those to score, and perhaps the reserved ones. Refuses a leak."""
    parts = [open_shapes(cell.fitted_on), open_shapes(cell.scored_on)]
    with suppress(UserError):  # the chosen classes have no test shapes, which only the answer minds
        parts += [open_shapes(cell.reserved)] if cell.reserved else []
    if cell.encoder.pretraining:
        for held_out in parts[1:]:
            refuse_overlap(cell.encoder.pretraining, held_out)
    return parts


def of_shapes(
    ids: np.ndarray,
    checksums: np.ndarray,
    labels: np.ndarray,
    predicted: np.ndarray,
    margins: np.ndarray,
) -> dict[str, Any]:
    """Each is (shapes,). `margins` says how far the predicted class is ahead of the true one."""
    wrong = np.flatnonzero(predicted != labels)
    return {
        "metrics": {"accuracy": 100 * float((predicted == labels).mean())},
        **scored_shapes(ids, checksums, labels),
        "predicted": predicted.tolist(),
        "worst": wrong[np.argsort(-margins[wrong], kind="stable")][:WORST_SHAPES].tolist(),
    }


def scored_shapes(ids: np.ndarray, checksums: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """Each is (shapes,). Shapes with one checksum are one unit of an interval."""
    about = {"scored_shapes": len(ids), "ids": ids.tolist(), "labels": labels.tolist()}
    if len(set(checksums)) < len(checksums):
        about["units"] = np.unique(checksums, return_inverse=True)[1].tolist()
    return about


def of_logits(shapes: Shapes, logits: np.ndarray) -> dict[str, Any]:
    """`logits` is (shapes, classes)."""
    margins = logits.max(1) - logits[np.arange(len(shapes)), shapes.labels]
    originals = shapes.dataset.originals[shapes.rows]
    return of_shapes(shapes.ids, originals, shapes.labels, logits.argmax(1), margins)
