"""A model has one output for each part of each category. This says which is whose."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from pointtransfer.cells.data import Selection
from pointtransfer.core.errors import UserError
from pointtransfer.data.batches import IGNORED
from pointtransfer.data.parts import NO_PART
from pointtransfer.data.preprocessing import preprocessing_of
from pointtransfer.data.shapes import Shapes
from pointtransfer.io.text import some


class Categories:
    def __init__(self, parts: Mapping[str, Sequence[str]]) -> None:
        """`parts` has the names of each category's, in the order of the outputs."""
        self.parts = parts

    @classmethod
    def of(cls, shapes: Shapes) -> "Categories":
        parts = {name: shapes.dataset.part_names[name] for name in shapes.classes}
        if all(len(own) < 2 for own in parts.values()):
            raise UserError(f"no category has two parts, among: {some(parts)}. Check 'labels'.")
        return cls(parts)

    @cached_property
    def starts(self) -> np.ndarray:
        """(categories + 1,): each one's first output, and then the count of them all."""
        return np.cumsum([0, *map(len, self.parts.values())])

    @property
    def outputs(self) -> list[str]:
        return [f"{category}/{part}" for category, own in self.parts.items() for part in own]

    def outputs_of(self, category: int) -> slice:
        return slice(*self.starts[category : category + 2])

    def truth(self, shapes: Shapes) -> np.ndarray:
        """(shapes, points): the right output for each point, or IGNORED if it has no label."""
        assert shapes.dataset.parts is not None
        own = shapes.dataset.parts[shapes.rows]
        return np.where(own == NO_PART, IGNORED, own + self.starts[shapes.labels, None])


def notes_on(data: Selection, shapes: Shapes) -> dict[str, str]:
    """For a stored model: how its input was prepared, and its categories."""
    parts = json.dumps(Categories.of(shapes).parts)
    return preprocessing_of(data, shapes.points_each) | {"parts": parts}
