"""Writing prepared rooms, with no more than one of them in a worker's memory."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from pointtransfer.data.rooms.prepared import ARRAYS
from pointtransfer.data.streams import write_header


def into_columns(points: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, list[int]]:
    """The order that groups the points by column, shuffled within each, and the columns' sizes."""
    shuffled = rng.permutation(len(points))
    order, sizes = by_cell(np.floor(points[shuffled, :2]))
    return shuffled[order], sizes


def by_cell(cells: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """The stable order that brings equal rows of (n, 2) together, and the size of each group."""
    order = np.lexsort((cells[:, 1], cells[:, 0]))
    starts = np.flatnonzero(np.diff(cells[order], axis=0).any(1)) + 1
    return order, np.diff([0, *starts, len(cells)]).tolist()


def join(scratch: Path, name: str, parts: Iterable[bytes], total: int) -> None:
    dtype, entry = ARRAYS[name]
    with (scratch / f"{name}.npy").open("wb") as joined:
        write_header(joined, dtype, (total, *entry))
        joined.writelines(parts)


def take(part: Path) -> bytes:
    """Deletes what it reads, so that the disk does not hold the dataset twice."""
    content = part.read_bytes()
    part.unlink()
    return content
