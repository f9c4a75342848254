"""Fitting the answer's winner again, for the final model."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pointtransfer.cells.answer import Rival
from pointtransfer.cells.segmentation import Segmentation
from pointtransfer.core.resources import Resources
from pointtransfer.data.manifests import read_manifest
from pointtransfer.data.rooms.prepared import Scenes
from pointtransfer.tasks.segmentation import rivals, score
from pointtransfer.tasks.segmentation.outcomes import tiles_in


def refit(
    cell: Segmentation | Rival, path: Path, may_take_test: bool, resources: Resources
) -> dict[str, Any]:
    """Writes the cell's model, fitted on all the labels but those of a test split of the user's."""
    folder = cell.fitted_on.prepared.folder
    takes_test = may_take_test and "test" in read_manifest(folder).get("drawn_splits", ())
    scenes, splits = Scenes.open(folder), ("train", "validation", *["test"] * takes_test)
    chosen = tiles_in(scenes, replace(cell.fitted_on, splits=splits))
    if isinstance(cell, Rival):
        rivals.write_model(cell, scenes, chosen, path)
    else:
        score.write_model(cell, scenes, chosen, path, resources)
    return {"fitted_shapes": len(set(scenes.scenes[chosen])), "fitted_splits": list(splits)}
