"""What it takes to fit one protocol or rival many times, on different parts of a target."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np

from pointtransfer.cells.answer import CrossValidated, Rival
from pointtransfer.cells.transfer import Transfer
from pointtransfer.core.resources import Resources
from pointtransfer.data.shapes import Shapes
from pointtransfer.tasks.targets import open_parts, open_target


class Model(NamedTuple):
    """`predict` maps places among the shapes to classes and margins, as `of_shapes` takes them."""

    predict: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    save: Callable[[Path], None]


Learner = Callable[[np.ndarray], Model]  # fits on the shapes at these places


def open_learner(cell: Transfer | Rival, resources: Resources) -> tuple[Shapes, Learner]:
    """The shapes are those to fit on, then those to score, and then any reserved ones."""
    cell = cell.of if isinstance(cell, CrossValidated) else cell
    parts = open_parts(cell) if isinstance(cell, Rival) else open_target(cell)
    rows, labels = map(np.concatenate, zip(*((p.rows, p.labels) for p in parts), strict=True))
    shapes = replace(parts[0], rows=rows, labels=labels)
    return shapes, resolve_name(cell.task.learners[cell.protocol])(cell, shapes, resources)
