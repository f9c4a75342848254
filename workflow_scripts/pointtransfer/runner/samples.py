"""Which datasets and strategies the report pictures."""

from collections.abc import Sequence
from pathlib import Path

from pointtransfer.cells.data import Download, Selection
from pointtransfer.cells.exhibits import Exhibit, Samples
from pointtransfer.cells.training import Encoder
from pointtransfer.cells.transfer import Transfer
from pointtransfer.core.cell import Cell
from pointtransfer.runner.ledger import Ledger


def samples_for(results: Path, exhibits: Sequence[Exhibit], ledger: Ledger) -> Samples | None:
    """None if there is nothing to picture, or if the pictures alone would cost a download."""
    shapes: dict[str, Selection] = {}
    rooms: dict[str, Selection] = {}
    encoders: dict[tuple[str, str], Encoder] = {}
    for cell in (cell for exhibit in exhibits for cell in exhibit.shows):
        if (plan := cell.encoder.pretraining) and plan.source.holds == "shapes":
            shapes.setdefault(plan.source.name, plan.source)
            encoders.setdefault((plan.source.name, plan.objective), cell.encoder)
        target = cell.fitted_on if isinstance(cell, Transfer) else cell.training
        if target.holds == "scenes":
            rooms.setdefault(target.name, target)
        elif target.holds == "shapes":
            shapes.setdefault(target.name, target)
    samples = Samples(results, (*shapes.values(),), (*rooms.values(),), (*encoders.values(),))

    def downloads(cells: Sequence[Cell]) -> set[Cell]:
        return {cell for cell in ledger.to_make(cells) if isinstance(cell, Download)}

    return samples if samples.needs and downloads([samples]) <= downloads(exhibits) else None
