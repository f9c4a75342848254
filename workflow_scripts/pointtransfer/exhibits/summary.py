"""An exhibit's scores over seeds, and what a reader must know to read them."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from pointtransfer.exhibits.metrics import Score, read_scores
from pointtransfer.exhibits.notes import describe, notes
from pointtransfer.exhibits.style import title
from pointtransfer.study.records import read_record
from pointtransfer.study.training_cells import Transfer


class Row(NamedTuple):
    backbone: str
    strategy: str
    regularised_layer: str | None


class Column(NamedTuple):
    target: str
    protocol: str
    layer: str | None
    metric: str


class Summary:
    def __init__(self, cells: Sequence[Transfer]) -> None:
        self.cells = cells
        self.scores: list[Score] = []
        self.values: dict[tuple[Row, Column], list[float]] = defaultdict(list)
        for cell in cells:
            (score,) = [score for score in read_scores([cell]) if score.metric == cell.metric]
            self.scores.append(score)
            row = Row(score.backbone, score.strategy, cell.encoder.regularised_layer)
            column = Column(score.target, score.protocol, cell.layer, cell.metric)
            self.values[row, column].append(score.value)
        self.rows = list(dict.fromkeys(row for row, _ in self.values))
        self.columns = list(dict.fromkeys(column for _, column in self.values))
        self.generated = any(cell.generated for cell in cells)
        (self.split,) = cells[0].scored_on.splits
        self.seeds = len({score.seed for score in self.scores})

    def mean(self, row: Row, column: Column) -> float:
        return statistics.fmean(self.values[row, column])

    def spread(self, row: Row, column: Column) -> float | None:
        values = self.values[row, column]
        return statistics.stdev(values) if len(values) > 1 else None

    def target_title(self, target: str) -> str:
        shapes = next(cell.scored_on for cell in self.cells if cell.scored_on.name == target)
        return describe(shapes)

    def protocol_title(self, column: Column) -> str:
        compares_layers = len({other.layer for other in self.columns if other.layer}) > 1
        layer = f", {column.layer} layer" if column.layer and compares_layers else ""
        return title(column.protocol) + layer + ", mIoU" * (column.metric == "miou")

    def row_titles(self, row: Row) -> list[str]:
        layers = {other.regularised_layer for other in self.rows} - {None}
        layer = row.regularised_layer if len(layers) > 1 else None
        where = "" if not layer else " at the output" if layer == "output" else f" at layer {layer}"
        return [title(row.backbone), title(row.strategy) + where]

    @property
    def notes(self) -> list[str]:
        spread = f"mean and standard deviation of {self.seeds} seeds"
        seeds = spread if self.seeds > 1 else "one seed"
        lines = notes(self.cells, f"Percent of the {self.split} split; {seeds}.")
        if segmented := [cell for cell in self.cells if cell.metric == "miou"]:
            rooms = "Rooms: {fitted_shapes} trained on, {scored_shapes} scored."
            lines.append(rooms.format_map(read_record(segmented[0])))
        return lines
