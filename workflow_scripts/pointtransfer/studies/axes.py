"""Where a cell stands in the grid, and choosing cells by that."""

from collections.abc import Collection, Iterable, Mapping

from pointtransfer.cells.analysis import Analysis
from pointtransfer.cells.training import Encoder
from pointtransfer.cells.transfer import Extraction, Transfer
from pointtransfer.core.cell import Cell
from pointtransfer.core.errors import UserError, unknown

AXES = ("source", "backbone", "strategy", "seed", "target", "protocol")


def axes_of(cell: Cell) -> dict[str, str]:
    """An encoder has no target or protocol. Data and exhibits have no axes at all."""
    if isinstance(cell, Encoder):
        values = (cell.source_folder, cell.family, cell.strategy, str(cell.seed))
        return dict(zip(AXES, values, strict=False))
    if isinstance(cell, Transfer | Extraction | Analysis):
        target, protocol = cell.target.parts[-3:-1]
        return axes_of(cell.encoder) | {"target": target, "protocol": protocol.partition("@")[0]}
    return {}


def select(cells: Iterable[Cell], wanted: Mapping[str, Collection[str]]) -> list[Cell]:
    """Those that have one of the wanted values on every named axis."""
    placed = {cell: axes_of(cell) for cell in cells}
    for axis, names in wanted.items():
        present = {axes[axis] for axes in placed.values() if axis in axes}
        for name in names:
            if name not in present:
                raise UserError(unknown(axis, name, present))
    chosen = [c for c, axes in placed.items() if all(axes.get(a) in wanted[a] for a in wanted)]
    if not chosen:
        raise UserError("no cell of this config has all of these.")
    return chosen
