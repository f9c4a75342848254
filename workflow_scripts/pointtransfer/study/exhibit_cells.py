"""The cells that present results. Each holds the cells that it shows."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from pointtransfer.study.analysis_cells import Analysis
from pointtransfer.study.cell import INCIDENTAL, Cell
from pointtransfer.study.own_models import Look
from pointtransfer.study.training_cells import Transfer


@dataclass(frozen=True)
class Exhibit(Cell):
    folder: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]]

    results: Path = field(metadata=INCIDENTAL)
    name: str
    caption: str
    shows: tuple[Transfer | Analysis, ...]
    looks: tuple[Look, ...] = field(default=(), kw_only=True)  # so that a new label redraws it

    @property
    def transfers(self) -> list[Transfer]:
        return [cell for cell in self.shows if isinstance(cell, Transfer)]

    @property
    def analyses(self) -> list[Analysis]:
        return [cell for cell in self.shows if isinstance(cell, Analysis)]

    @property
    def needs(self) -> tuple[Cell, ...]:
        return self.shows

    def file(self, suffix: str) -> Path:
        return self.results / self.folder / f"{self.name}.{suffix}"

    @property
    def target(self) -> Path:
        return self.results / "records" / self.folder / f"{self.name}.json"

    @property
    def outputs(self) -> tuple[Path, ...]:
        return *map(self.file, self.suffixes), self.target


class Figure(Exhibit):
    folder = "figures"
    suffixes = ("png", "pdf", "csv")


class Bars(Figure):
    job = "pointtransfer.exhibits.bars:run"


class GradientLines(Figure):
    job = "pointtransfer.exhibits.gradient_lines:run"


class Scatter(Figure):
    job = "pointtransfer.exhibits.scatter:run"


@dataclass(frozen=True)
class Overview(Figure):
    job = "pointtransfer.exhibits.overview:run"

    axes: tuple[tuple[str, tuple[str, ...]], ...]  # names alone, so it waits for no result
    generated: bool


class Table(Exhibit):
    job = "pointtransfer.exhibits.tables:run"
    folder = "tables"
    suffixes = ("csv", "md", "tex")


@dataclass(frozen=True)
class Metrics(Cell):
    job = "pointtransfer.exhibits.metrics:run"

    results: Path = field(metadata=INCIDENTAL)
    shows: tuple[Transfer, ...]
    # The published table7 spells out the default layer, so those cells get a second row.
    beside_other_layers: tuple[Transfer, ...]

    @property
    def needs(self) -> tuple[Cell, ...]:
        return self.shows

    @property
    def file(self) -> Path:
        return self.results / "metrics.csv"

    @property
    def target(self) -> Path:
        return self.results / "records" / "metrics.json"

    @property
    def outputs(self) -> tuple[Path, ...]:
        return self.file, self.target


@dataclass(frozen=True)
class Report(Cell):
    job = "pointtransfer.exhibits.report:run"

    name: str
    scale: str
    metrics: Metrics
    exhibits: tuple[Exhibit, ...]
    withheld: tuple[str, ...]  # why each exhibit that was asked for is absent

    @property
    def needs(self) -> tuple[Cell, ...]:
        return self.metrics, *self.exhibits

    @property
    def file(self) -> Path:
        return self.metrics.results / "report.html"

    @property
    def target(self) -> Path:
        return self.metrics.results / "records" / "report.json"

    @property
    def outputs(self) -> tuple[Path, ...]:
        return self.file, self.target
