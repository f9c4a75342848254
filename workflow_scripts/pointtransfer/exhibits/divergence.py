"""How exhibits say that a cell diverged. Such a cell has a record, but no measurements."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

import pandas as pd

from pointtransfer.core.cell import Cell
from pointtransfer.core.records import divergence_of

OK, DIVERGED = "ok", "diverged"
C = TypeVar("C", bound=Cell)


def status_of(cell: Cell) -> str:
    return DIVERGED if divergence_of(cell) else OK


def finished(cells: Iterable[C]) -> list[C]:
    """Those that have measurements."""
    return [cell for cell in cells if not divergence_of(cell)]


def divergence_said(by_seed: Sequence[object]) -> str:
    """What stands in place of a mean, given whether each seed diverged. Empty if none did."""
    count = sum(map(bool, by_seed))
    return (DIVERGED + f" in {count} of {len(by_seed)} seeds" * (len(by_seed) > 1)) * bool(count)


def status_if_needed(rows: pd.DataFrame) -> pd.DataFrame:
    """Moves any column `status` to the end, or drops it if every row is `ok`."""
    rest = rows.drop(columns="status", errors="ignore")
    is_needed = "status" in rows and any(rows.status != OK)
    return rest.assign(status=rows.status.to_numpy()) if is_needed else rest
