"""The shapes that a cell trains or is scored on: some rows of a memory-mapped dataset."""

from dataclasses import dataclass

import numpy as np

from pointtransfer.data.prepared import Prepared
from pointtransfer.errors import UserError
from pointtransfer.study.data_cells import Normals, Selection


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
    return _select(dataset, selection, np.isin(dataset.splits, selection.splits))


def open_source(selection: Selection, normals: Normals | None = None) -> Shapes:
    """Without copies of any held-out shape. ModelNet files some shapes twice, in two classes."""
    dataset = Prepared.open(selection.prepared.folder)
    held_out = dataset.checksums[~np.isin(dataset.splits, selection.splits)]
    mapped = _map_normals(normals, dataset) if normals else None
    return _select(dataset, selection, ~np.isin(dataset.checksums, held_out), mapped)


def refuse_overlap(source: Selection, scored: Selection) -> None:
    """Two datasets with different splits can hold the same shapes."""
    shapes = open_shapes(scored)
    seen = shapes.ids[np.isin(shapes.checksums, open_source(source).checksums)]
    if len(seen):
        raise UserError(
            f"the source '{source.name}' holds {len(seen)} of the shapes that '{scored.name}' is "
            f"scored on, such as {', '.join(seen[:5])}. Take them out of the source."
        )


def _select(
    dataset: Prepared, selection: Selection, wanted: np.ndarray, normals: np.ndarray | None = None
) -> Shapes:
    names = np.array(dataset.classes)[dataset.labels]
    kept = ~np.isin(names, selection.excluded)
    classes = np.unique(names[kept])
    (rows,) = np.nonzero(kept & wanted)
    if not len(rows):
        raise UserError(f"'{selection.name}' has no {' or '.join(selection.splits)} shapes.")
    labels = np.searchsorted(classes, names[rows])
    return Shapes(dataset, rows, tuple(classes.tolist()), labels, normals)


def _map_normals(cell: Normals, dataset: Prepared) -> np.ndarray:
    try:
        normals = np.lib.format.open_memmap(cell.target, mode="r")
        if normals.shape != dataset.points.shape:
            raise ValueError(f"its shape is {normals.shape}")
    except (OSError, ValueError) as error:
        raise UserError(f"{cell.target} is damaged ({error}). Delete it and run again.") from None
    return normals
