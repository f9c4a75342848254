"""What a cell records of the split that it is scored on: enough for intervals and for pictures."""

from contextlib import suppress
from typing import Any

import numpy as np

from pointtransfer.cells.answer import Rival
from pointtransfer.cells.transfer import OnTarget
from pointtransfer.core.errors import UserError
from pointtransfer.data.shapes import Shapes, open_shapes
from pointtransfer.data.sources import refuse_overlap

WORST_SHAPES = 12


def open_parts(cell: OnTarget | Rival) -> list[Shapes]:
    """The shapes to fit on, those to score, and perhaps the reserved ones."""
    parts = [open_shapes(cell.fitted_on), open_shapes(cell.scored_on)]
    with suppress(UserError):  # the chosen classes have no test shapes, which only the answer minds
        parts += [open_shapes(cell.reserved)] if cell.reserved else []
    return parts


def open_target(cell: OnTarget) -> list[Shapes]:
    """As `open_parts`. It refuses an encoder that has seen any but the first."""
    parts = open_parts(cell)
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
    margins = margins_of(logits, shapes.labels)
    return of_shapes(shapes.ids, shapes.families, shapes.labels, logits.argmax(1), margins)


def margins_of(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """How far the best of each row's (shapes, classes) scores is ahead of its true class's."""
    return scores.max(1) - scores[np.arange(len(labels)), labels]
