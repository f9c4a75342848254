"""Fitting the answer's winner again, for the final model."""

from pathlib import Path
from typing import Any

from pointtransfer.cells.answer import Rival
from pointtransfer.cells.transfer import Transfer
from pointtransfer.core.resources import Resources
from pointtransfer.data.manifests import all_labelled
from pointtransfer.data.shapes import open_shapes
from pointtransfer.tasks.parts import rivals, score


def refit(
    cell: Transfer | Rival, path: Path, may_take_test: bool, resources: Resources
) -> dict[str, Any]:
    """As `Task.refit` describes."""
    data = all_labelled(cell.fitted_on, may_take_test)
    shapes = open_shapes(data)
    if isinstance(cell, Rival):
        rivals.write_model(cell, shapes, path)
    else:
        score.write_model(cell, shapes, path, resources)
    return {"fitted_shapes": len(shapes), "fitted_splits": list(data.splits)}
