"""What a cell records of the split that it is scored on: enough for intervals and for pictures."""

from typing import Any

import numpy as np

from pointtransfer.data.shapes import Shapes
from pointtransfer.tasks.targets import scored_shapes

WORST_SHAPES = 12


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


def of_logits(shapes: Shapes, logits: np.ndarray) -> dict[str, Any]:
    """`logits` is (shapes, classes)."""
    margins = margins_of(logits, shapes.labels)
    return of_shapes(shapes.ids, shapes.families, shapes.labels, logits.argmax(1), margins)


def margins_of(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """How far the best of each row's (shapes, classes) scores is ahead of its true class's."""
    return scores.max(1) - scores[np.arange(len(labels)), labels]
