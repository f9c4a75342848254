"""The job of the answer's rivals on scenes: the forest, and the largest class."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pointtransfer.cells.answer import Rival
from pointtransfer.core.records import write_record
from pointtransfer.core.resources import Resources
from pointtransfer.data.rooms.prepared import Cloud, Scenes
from pointtransfer.tasks.model_files import save_composed
from pointtransfer.tasks.segmentation.classical import Classical
from pointtransfer.tasks.segmentation.notes import notes_on
from pointtransfer.tasks.segmentation.outcomes import class_sizes, outcomes_of, tiles_in


class LargestClass(NamedTuple):
    frequencies: np.ndarray  # (classes,): each one's share of the training points

    @classmethod
    def fitted(cls, scenes: Scenes, chosen: np.ndarray, seed: int) -> "LargestClass":
        sizes = class_sizes(scenes, chosen)
        return cls((sizes / sizes.sum()).astype(np.float32))

    def shares(self, tile: Cloud) -> np.ndarray:
        return np.tile(self.frequencies, (len(tile.points), 1))

    @property
    def stored(self) -> tuple[dict[str, np.ndarray], dict[str, str]]:
        return self._asdict(), {}

    @classmethod
    def restored(cls, arrays: Mapping[str, np.ndarray], notes: Mapping[str, str]) -> "LargestClass":
        return cls(arrays["frequencies"])


Model = LargestClass | Classical
MODELS: dict[str, type[Model]] = {"largest_class": LargestClass, "forest": Classical}


def run(cell: Rival, resources: Resources) -> None:
    scenes = Scenes.open(cell.fitted_on.prepared.folder)
    training, scored = tiles_in(scenes, cell.fitted_on), tiles_in(scenes, cell.scored_on)
    model = write_model(cell, scenes, training, cell.model)

    def label(tile: int) -> np.ndarray:
        return model.shares(scenes.tile(tile)).argmax(1).astype(np.uint8)

    outcome = outcomes_of(label, scenes, scored, cell.reserved)
    sizes = {"fitted_shapes": len(set(scenes.scenes[training])), "points": None}
    write_record(cell, **sizes, classes=scenes.classes, **outcome)


def write_model(cell: Rival, scenes: Scenes, chosen: np.ndarray, path: Path) -> Model:
    """Fitted on these tiles."""
    model = MODELS[cell.protocol].fitted(scenes, chosen, cell.seed)
    arrays, notes = model.stored
    notes["magnitudes"] = json.dumps(_magnitudes(scenes, chosen))
    save_composed(cell, arrays, scenes.classes, notes_on(cell.fitted_on) | notes, path)
    return model


def _magnitudes(scenes: Scenes, chosen: np.ndarray) -> dict[str, list[float]]:
    """For each channel, the least and the most root mean square of a tile."""
    found = {}
    for name, values in scenes.channels.items():
        squares = [np.square(values[a:b], dtype=float).mean() for a, b in scenes.bounds[chosen]]
        found[name] = np.sqrt([min(squares), max(squares)]).tolist()
    return found
