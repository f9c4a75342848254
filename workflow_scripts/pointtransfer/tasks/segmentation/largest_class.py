"""The answer's plainest rival on scenes: every point gets the commonest class of training."""

from typing import Any

import numpy as np

from pointtransfer.cells.answer import Rival
from pointtransfer.cells.data import Selection
from pointtransfer.core.errors import UserError
from pointtransfer.core.records import write_record
from pointtransfer.core.resources import Resources
from pointtransfer.data.preprocessing import preprocessing_of_scenes
from pointtransfer.data.rooms.prepared import Scenes
from pointtransfer.tasks.model_files import save_composed


def run(cell: Rival, resources: Resources) -> None:
    scenes = Scenes.open(cell.fitted_on.prepared.folder)
    parts = cell.fitted_on, cell.scored_on, cell.reserved
    training, scored, test = (_class_sizes(scenes, part) for part in parts)
    for part, sizes in ((cell.fitted_on, training), (cell.scored_on, scored)):
        if not sizes:
            raise UserError(f"'{part.name}' has no {' or '.join(part.splits)} rooms.")
    counts = np.sum(list(training.values()), 0)
    outcome = _outcome(scored, counts.argmax())
    outcome |= {"test": _outcome(test, counts.argmax())} if test else {}
    head = {"frequencies": (counts / counts.sum()).astype(np.float32)}
    notes = preprocessing_of_scenes(cell.fitted_on, 0, None)
    save_composed(cell, head, scenes.classes, notes, cell.model)
    write_record(cell, fitted_shapes=len(training), points=None, classes=scenes.classes, **outcome)


def _class_sizes(scenes: Scenes, part: Selection) -> dict[str, np.ndarray]:
    """Of each scene that has labelled points."""
    sizes: dict[str, np.ndarray] = {}
    for tile in np.flatnonzero(np.isin(scenes.splits, part.splits)):
        labels, classes = scenes.labels[slice(*scenes.bounds[tile])], len(scenes.classes)
        if (counts := np.bincount(labels, minlength=classes)[:classes]).any():
            name = str(scenes.scenes[tile])
            sizes[name] = sizes.get(name, 0) + counts
    return sizes


def _outcome(sizes: dict[str, np.ndarray], label: np.integer) -> dict[str, Any]:
    counts = np.array(list(sizes.values()))
    confusions = counts[:, :, None] * (np.arange(counts.shape[1]) == label)
    about = {"scored_shapes": len(sizes), "ids": list(sizes), "worst": [], "glimpses": []}
    return about | {"confusion": confusions.sum(0).tolist(), "confusions": confusions.tolist()}
