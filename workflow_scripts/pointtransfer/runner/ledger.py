"""Which cells are done. Records decide, and file times do not, so a copied folder is as good."""

from collections.abc import Callable, Iterable
from pathlib import Path

from pointtransfer.core.cell import Cell
from pointtransfer.core.errors import UserError
from pointtransfer.core.records import is_whole, read_record


class Ledger:
    """A snapshot: it reads each record once."""

    def __init__(self, is_forced: Callable[[Cell], bool] = lambda cell: False) -> None:
        self._is_forced = is_forced
        self._done: dict[Path, bool] = {}
        self._made: dict[Path, str] = {}

    def is_done(self, cell: Cell) -> bool:
        """Whole, current, and made from the results that are there now."""
        target = cell.target
        if target not in self._done:
            self._done[target] = not self._is_redone(cell) and (
                target.exists() if cell.shared else self._is_sound(cell)
            )
        return self._done[target]

    def to_make(self, cells: Iterable[Cell]) -> list[Cell]:
        """Those not done, after what they lack. Missing data is made only for a cell that runs."""
        found: dict[Path, Cell] = {}

        def add(cell: Cell) -> None:
            if cell.target not in found and not self.is_done(cell):
                for need in cell.needs:
                    add(need)
                found[cell.target] = cell

        for cell in cells:
            add(cell)
        return list(found.values())

    def _is_redone(self, cell: Cell) -> bool:
        data = (need for need in cell.needs if need.shared)
        return self._is_forced(cell) or any(map(self._is_redone, data))

    def _is_sound(self, cell: Cell) -> bool:
        results = [need for need in cell.needs if not need.shared]
        try:
            record = read_record(cell)
            self._made[cell.target] = record["made"]
            return (
                record["digest"] == cell.digest
                and is_whole(cell.target, record, {path.name: path for path in cell.outputs})
                and all(map(self.is_done, results))
                and record["made_from"] == [self._made[need.target] for need in results]
            )
        except (UserError, OSError, KeyError):
            return False
