"""An exhibit's scores over seeds, and what a reader must know to read them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from math import isnan
from statistics import fmean, stdev
from typing import Any, NamedTuple

from pointtransfer.cells.transfer import Robustness, Transfer
from pointtransfer.core.records import read_brief
from pointtransfer.exhibits.by_backbone import seeds_of, seeds_said
from pointtransfer.exhibits.collapse import collapses
from pointtransfer.exhibits.divergence import divergence_said, finished
from pointtransfer.exhibits.metrics import score_of
from pointtransfer.exhibits.notes import describe, notes
from pointtransfer.exhibits.rows import data_kind, rounded
from pointtransfer.exhibits.style import dataset_title, measure_title, plus_minus, title


class Row(NamedTuple):
    backbone: str
    strategy: str
    regularised_layer: str | None
    variant: str  # whatever else tells it from another row


class Column(NamedTuple):
    target: str
    protocol: str
    layer: str | None
    metric: str
    corruption: str | None
    variant: str = ""  # the swept values of the protocol


def divergence_in(values: Sequence[float]) -> str:
    """Here and below there is a value for each seed, and it is NaN if that seed diverged."""
    return divergence_said([isnan(value) for value in values])


def spread(values: Sequence[float]) -> float | None:
    return stdev(values) if len(values) > 1 and not divergence_in(values) else None


def as_entry(values: Sequence[float]) -> str:
    """As a table shows them."""
    if not values:
        return ""
    return divergence_in(values) or f"{fmean(values):.1f}{plus_minus(spread(values))}"


def as_numbers(entries: Mapping[str, Sequence[float]]) -> tuple[dict[str, Any], dict[str, Any]]:
    """For a row of a CSV, by column: the entries' means, and their standard deviations."""
    means = {name: rounded(fmean(values)) if values else None for name, values in entries.items()}
    return means, {f"{name}/sd": rounded(spread(values)) for name, values in entries.items()}


class Summary:
    def __init__(self, cells: Sequence[Transfer], all_metrics: bool = False) -> None:
        self.cells = cells
        self.values: dict[tuple[Row, Column], list[float]] = {}
        self.cell_at: dict[tuple[Row, Column], Transfer] = {}  # of any one seed
        sources = {cell.encoder.source_name for cell in cells} - {""}
        sizes = {dict(cell.marks).get("batch_size") for cell in cells} - {None}
        for cell in cells:
            marks, source = dict(cell.marks), cell.encoder.source_name
            variant = [f"from {dataset_title(source)}"] * bool(source and len(sources) > 1)
            variant += [f"batch {marks.get('batch_size')}"] * bool(source and len(sizes) > 1)
            variant += [f"Area {marks.get('train_area')}"] * ("train_area" in marks)
            variant += ["encoder only"] * ("decoder" in marks)
            swept = dict([*cell.values.network, *cell.values.pretraining]).items()
            variant += [f"{key}={value}" for key, value in swept if key != "regularised_layer"]
            of_protocol = ", ".join(map("=".join, cell.values.protocol))
            encoder, corruption = cell.encoder, marks.get("corruption")
            row = Row(
                encoder.family, encoder.strategy, encoder.regularised_layer, ", ".join(variant)
            )
            for metric in cell.all_metrics if all_metrics else cell.metrics:
                column = Column(
                    cell.scored_on.name, cell.protocol, cell.layer, metric, corruption, of_protocol
                )
                self.values.setdefault((row, column), []).append(score_of(cell, metric))
                self.cell_at[row, column] = cell
        self.rows = list(dict.fromkeys(row for row, _ in self.values))
        self.columns = list(dict.fromkeys(column for _, column in self.values))
        (self.split,) = cells[0].scored_on.splits
        self.seeds = seeds_of(cells)  # by backbone

    def across(self, row: Row) -> list[list[float]]:
        """Each column's values. There are none where it was not run."""
        return [self.values.get((row, column), []) for column in self.columns]

    def about(self, backbone: str) -> dict[str, object]:
        """The columns of a CSV that say what a row's numbers rest on."""
        data = data_kind(any(cell.generated for cell in self.cells))
        return {"split": self.split, "seeds": self.seeds[backbone], "data": data}

    def target_title(self, target: str) -> str:
        shapes = next(cell.scored_on for cell in self.cells if cell.scored_on.name == target)
        return describe(shapes)

    def protocol_title(self, column: Column) -> str:
        compares_layers = len({other.layer for other in self.columns if other.layer}) > 1
        layer = f", {column.layer} layer" if column.layer and compares_layers else ""
        corruption = f", {column.corruption}" if column.corruption else ""
        metric = f", {measure_title(column.metric)}" * (column.metric != "accuracy")
        named = title(column.protocol) + layer + corruption + metric
        return ", ".join(filter(None, [named, column.variant]))

    def swept_title(self, row: Row, column: Column) -> str:
        """What a bar's colour and fill do not say."""
        beyond_strategy = self.row_titles(row)[1].removeprefix(title(row.strategy)).strip(", ")
        parts = f"{beyond_strategy}, {column.variant}".split(", ")
        cell = self.cell_at[row, column]
        if cell.task.holds == "shapes" and self._mixes_accuracies:
            plain = "all corruptions" if isinstance(cell, Robustness) else "overall"
            parts.append(plain if column.metric == "accuracy" else measure_title(column.metric))
        return ", ".join(dict.fromkeys(filter(None, parts)))

    @cached_property
    def _mixes_accuracies(self) -> bool:
        return any(
            cell.task.holds == "shapes" and column.metric != "accuracy"
            for (_, column), cell in self.cell_at.items()
        )

    def row_titles(self, row: Row) -> list[str]:
        layers = {other.regularised_layer for other in self.rows} - {None}
        layer = row.regularised_layer if len(layers) > 1 else None
        where = "" if not layer else " at the output" if layer == "output" else f" at layer {layer}"
        return [
            title(row.backbone),
            ", ".join(filter(None, [title(row.strategy) + where, row.variant])),
        ]

    @property
    def notes(self) -> list[str]:
        lines = notes(self.cells, f"Percent of the {self.split} split; {seeds_said(self.cells)}.")
        measured = finished(self.cells)
        # Scenes and frames are few. A cell that names its own training area has another count.
        few = [c for c in measured if c.task.holds != "shapes" and "train_area" not in c.variant]
        for unit, cell in {cell.task.unit: cell for cell in reversed(few)}.items():
            sizes = "{fitted_shapes} trained on, {scored_shapes} scored."
            lines.append(f"{unit.capitalize()}s: {sizes.format_map(read_brief(cell))}")
        swept = [cell.encoder for cell in measured if "batch_size" in dict(cell.marks)]
        if swept and (shapes := read_brief(swept[0])["shapes"]) < max(
            int(dict(encoder.marks)["batch_size"]) for encoder in swept
        ):
            lines.append(f"No batch is larger than the source's {shapes} shapes.")
        return lines + collapses(cell.encoder for cell in self.cells)
