"""Fitting the answer's winner again, for the final model."""

from pathlib import Path
from typing import Any

from pointtransfer.cells.answer import Rival
from pointtransfer.cells.segmentation import Segmentation
from pointtransfer.core.resources import Resources
from pointtransfer.data.manifests import all_labelled
from pointtransfer.data.rooms.prepared import Scenes
from pointtransfer.tasks.segmentation import rivals, score
from pointtransfer.tasks.segmentation.outcomes import tiles_in


def refit(
    cell: Segmentation | Rival, path: Path, may_take_test: bool, resources: Resources
) -> dict[str, Any]:
    """Writes the cell's model, fitted on all the labels but those of a test split of the user's."""
    data = all_labelled(cell.fitted_on, may_take_test)
    scenes = Scenes.open(data.prepared.folder)
    chosen = tiles_in(scenes, data)
    if isinstance(cell, Rival):
        rivals.write_model(cell, scenes, chosen, path)
    else:
        score.write_model(cell, scenes, chosen, path, resources)
    return {"fitted_shapes": len(set(scenes.scenes[chosen])), "fitted_splits": list(data.splits)}
