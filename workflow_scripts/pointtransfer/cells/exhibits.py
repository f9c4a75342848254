"""The cells that present results. Each holds the cells that it shows."""

import functools
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

from pointtransfer.cells.analysis import Analysis, GradientControls
from pointtransfer.cells.data import Selection
from pointtransfer.cells.training import Encoder
from pointtransfer.cells.transfer import Transfer
from pointtransfer.config.loading import SCALES
from pointtransfer.core.cell import INCIDENTAL, Cell
from pointtransfer.core.digests import digest_of
from pointtransfer.registry.tasks import all_tasks

PUBLISHED_SCORES = Path(__file__).with_name("published.csv")


@functools.cache
def _published_digest() -> str:
    return digest_of([SCALES["paper"], PUBLISHED_SCORES.read_text("utf-8")])


class Look(NamedTuple):
    name: str
    label: str
    colour: str | None
    is_strategy: bool


class BesidePublished(Cell):
    """Its job reads the published scores and the `paper` scale, which no other digest covers."""

    @property
    def code_digest(self) -> str:
        return digest_of([super().code_digest, _published_digest()])


class WithIntervals(Cell):
    """Its job looks up by name how each task's records give an interval."""

    @property
    def code(self) -> tuple[str, ...]:
        return self.job, *(task.sample for task in all_tasks())


@dataclass(frozen=True)
class Exhibit(WithIntervals):
    folder: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]]

    results: Path = field(metadata=INCIDENTAL)
    name: str
    caption: str
    shows: tuple[Transfer | Analysis, ...]
    looks: tuple[Look, ...] = field(default=(), kw_only=True)  # so that a new label redraws it
    all_metrics: bool = field(default=False, kw_only=True)  # or only those that the papers show

    @property
    def transfers(self) -> list[Transfer]:
        return [cell for cell in self.shows if isinstance(cell, Transfer)]

    @property
    def analyses(self) -> list[Analysis]:
        return [cell for cell in self.shows if isinstance(cell, Analysis)]

    @property
    def needs(self) -> tuple[Cell, ...]:
        return self.shows

    @property
    def stem(self) -> str:
        return self.name

    def file(self, suffix: str) -> Path:
        return self.results / self.folder / f"{self.stem}.{suffix}"

    @property
    def target(self) -> Path:
        return self.results / "records" / self.folder / f"{self.stem}.json"

    @property
    def outputs(self) -> tuple[Path, ...]:
        return *map(self.file, self.suffixes), self.target


class Figure(Exhibit):
    folder = "figures"
    suffixes = ("png", "pdf", "csv")


class Bars(Figure):
    job = "pointtransfer.exhibits.figures.bars:run"


class Gains(Figure):
    job = "pointtransfer.exhibits.figures.gains:run"

    @property
    def stem(self) -> str:
        return f"{self.name}_gains"


class GradientLines(Figure):
    job = "pointtransfer.exhibits.figures.gradient_lines:run"


class GradientControlLines(GradientLines):
    """Stands beside a figure of gradient norms, under the same name."""

    job = "pointtransfer.exhibits.figures.gradient_lines:run_controls"

    @classmethod
    def beside(cls, figure: Exhibit) -> Self:
        caption = "The same gradient norms under shuffled labels, and under a fitted head."
        cells = tuple(GradientControls(c.encoder, c.shapes, c.training) for c in figure.analyses)
        return cls(figure.results, figure.name, caption, cells)

    @property
    def stem(self) -> str:
        return f"{self.name}_controls"


class Lines(Figure):
    job = "pointtransfer.exhibits.figures.lines:run"


class Scatter(Figure):
    job = "pointtransfer.exhibits.figures.scatter:run"


@dataclass(frozen=True)
class Overview(Figure):
    job = "pointtransfer.exhibits.figures.overview:run"

    axes: tuple[tuple[str, tuple[str, ...]], ...]  # names alone, so it waits for no result
    generated: bool


class Table(Exhibit, BesidePublished):
    job = "pointtransfer.exhibits.tables.scores:run"
    folder = "tables"
    suffixes = ("csv", "md", "tex")


class Claims(Table):
    job = "pointtransfer.exhibits.claims.table:run"

    @property
    def code(self) -> tuple[str, ...]:
        return *super().code, "pointtransfer.studies.claims", "pointtransfer.studies.evidence"


class DetectionTable(Table):
    job = "pointtransfer.exhibits.tables.detection:run"


class DetectionFigure(Figure):
    job = "pointtransfer.exhibits.figures.detection:run"

    @property
    def needs(self) -> tuple[Cell, ...]:
        return *self.shows, self.transfers[0].scored_on.prepared


@dataclass(frozen=True)
class Answer(Exhibit):
    """Its cells are scored on validation, and keep their test results beside that."""

    shows_test: bool


@dataclass(frozen=True)
class Samples(Cell):
    job = "pointtransfer.analysis.samples:run"

    results: Path = field(metadata=INCIDENTAL)
    shapes: tuple[Selection, ...]
    rooms: tuple[Selection, ...]
    encoders: tuple[Encoder, ...]  # for their strategies' views, which need no weights

    @property
    def needs(self) -> tuple[Cell, ...]:
        sources = (encoder.source for encoder in self.encoders if encoder.source)
        return tuple(dict.fromkeys(one.prepared for one in (*self.shapes, *self.rooms, *sources)))

    @property
    def target(self) -> Path:
        return self.results / "records" / "samples.json"


@dataclass(frozen=True)
class Metrics(WithIntervals):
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
    def comparisons_file(self) -> Path:
        return self.results / "comparisons.csv"

    @property
    def target(self) -> Path:
        return self.results / "records" / "metrics.json"

    @property
    def outputs(self) -> tuple[Path, ...]:
        return self.file, self.comparisons_file, self.target


@dataclass(frozen=True)
class Report(BesidePublished):
    job = "pointtransfer.exhibits.report.page:run"

    name: str
    scale: str
    metrics: Metrics
    exhibits: tuple[Exhibit, ...]
    withheld: tuple[str, ...]  # why each exhibit that was asked for is absent
    samples: Samples | None
    claims: Claims | None
    plain: tuple[Transfer, ...]  # whose gains over their controls are counted

    @property
    def needs(self) -> tuple[Cell, ...]:
        return self.metrics, *self.exhibits, *filter(None, [self.samples, self.claims])

    @property
    def file(self) -> Path:
        return self.metrics.results / "report.html"

    @property
    def target(self) -> Path:
        return self.metrics.results / "records" / "report.json"

    @property
    def outputs(self) -> tuple[Path, ...]:
        return self.file, self.target
