"""The splits of a target of shapes that a cell works with, and what it records of one."""

from contextlib import suppress
from typing import Any

import numpy as np

from pointtransfer.cells.answer import Rival
from pointtransfer.cells.transfer import OnTarget
from pointtransfer.core.errors import UserError
from pointtransfer.data.shapes import Shapes, open_shapes
from pointtransfer.data.sources import refuse_overlap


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


def scored_shapes(ids: np.ndarray, checksums: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """Each is (shapes,). Shapes with one checksum are one unit of an interval."""
    about = {"scored_shapes": len(ids), "ids": ids.tolist(), "labels": labels.tolist()}
    if len(set(checksums)) < len(checksums):
        about["units"] = np.unique(checksums, return_inverse=True)[1].tolist()
    return about
