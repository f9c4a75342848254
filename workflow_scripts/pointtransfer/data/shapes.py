"""The shapes that a cell trains or is scored on: some rows of a memory-mapped dataset."""

from dataclasses import dataclass, replace

import numpy as np

from pointtransfer.cells.data import Selection
from pointtransfer.core.errors import UserError
from pointtransfer.data import copies
from pointtransfer.data.prepared import Prepared
from pointtransfer.data.splits import is_copy_of_held_out


@dataclass(frozen=True, eq=False)
class Shapes:
    dataset: Prepared
    rows: np.ndarray
    classes: tuple[str, ...]  # those that are kept
    labels: np.ndarray  # of `rows`, as indices into `classes`
    normals: np.ndarray | None = None  # of the whole dataset

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def points_each(self) -> int:
        return self.dataset.points.shape[1]

    @property
    def ids(self) -> np.ndarray:
        return self.dataset.ids[self.rows]

    @property
    def checksums(self) -> np.ndarray:
        return self.dataset.checksums[self.rows]

    @property
    def families(self) -> np.ndarray:
        """Equal for the copies of one shape, and for the shapes of one group."""
        return self.dataset.originals[self.rows]

    def at(self, places: np.ndarray) -> "Shapes":
        """Those at these positions, or those that a mask marks."""
        return replace(self, rows=self.rows[places], labels=self.labels[places])

    def occur_in(self, others: "Shapes") -> np.ndarray:
        """Marks those of these shapes that have an exact copy among the others."""
        originals = copies.originals(
            np.concatenate([self.checksums, others.checksums]),
            np.concatenate([shapes.dataset.fingerprints[shapes.rows] for shapes in (self, others)]),
        )
        return np.isin(originals[: len(self)], originals[len(self) :])


def open_shapes(selection: Selection) -> Shapes:
    """Without any shape that has a copy in a split that is held out from these."""
    dataset = Prepared.open(selection.prepared.folder)
    names = np.array(dataset.classes)[dataset.labels]
    kept = ~np.isin(names, selection.excluded)
    classes = np.unique(names[kept])
    chosen = np.isin(dataset.splits, selection.splits)
    # In every class, kept or not: ModelNet files some shapes twice.
    sides = np.where(chosen, selection.splits[0], dataset.splits)
    (rows,) = np.nonzero(kept & chosen & ~is_copy_of_held_out(dataset.originals, sides))
    if not len(rows):
        raise UserError(f"'{selection.name}' has no {' or '.join(selection.splits)} shapes.")
    return Shapes(dataset, rows, tuple(classes.tolist()), np.searchsorted(classes, names[rows]))
