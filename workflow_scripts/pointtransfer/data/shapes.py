"""The shapes that a cell trains or is scored on: some rows of a memory-mapped dataset."""

from dataclasses import dataclass

import numpy as np

from pointtransfer.data.prepared import Prepared
from pointtransfer.errors import UserError
from pointtransfer.study.data_cells import Selection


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


def open_shapes(selection: Selection) -> Shapes:
    dataset = Prepared.open(selection.prepared.folder)
    names = np.array(dataset.classes)[dataset.labels]
    kept = ~np.isin(names, selection.excluded)
    classes = np.unique(names[kept])
    (rows,) = np.nonzero(kept & np.isin(dataset.splits, selection.splits))
    if not len(rows):
        raise UserError(f"'{selection.name}' has no {' or '.join(selection.splits)} shapes.")
    return Shapes(dataset, rows, tuple(classes.tolist()), np.searchsorted(classes, names[rows]))
