"""Scores as rows, spelt as the published tables spell them, and metrics.csv."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pointtransfer.cells.exhibits import Metrics
from pointtransfer.cells.training import Transfer
from pointtransfer.core.records import read_brief, write_record
from pointtransfer.core.resources import Resources
from pointtransfer.exhibits.comparisons import Comparison, compare
from pointtransfer.exhibits.rows import data_kind, names_of, rounded, write_csv
from pointtransfer.exhibits.style import spelt


class Score(NamedTuple):
    backbone: str
    strategy: str
    source: str
    target: str
    protocol: str
    variant: str
    metric: str
    value: float  # percent
    seed: int
    data: str  # "real", or "generated" if the source or the target is
    width: float
    points: int | None
    classes: int
    scored_shapes: int
    digest: str


def as_rows(scores: Iterable[Score]) -> list[Sequence[object]]:
    """Rounded only here: a table's own rounding, on top of this, could be a digit off."""
    return [Score._fields, *(score._replace(value=round(score.value, 2)) for score in scores)]


def read_scores(cells: Iterable[Transfer]) -> list[Score]:
    return [score for cell in cells for score in _scores_of(cell)]


def _scores_of(cell: Transfer, **spelt_out: str) -> list[Score]:
    record, encoder = read_brief(cell), cell.encoder
    variant = spelt_out | encoder.variant | cell.variant
    measured = [(variant, metric, value) for metric, value in record["metrics"].items()]
    for layer, accuracy in record.get("accuracy_by_layer", {}).items():
        measured.append((variant | {"layer": layer}, "accuracy", accuracy))
    return [
        Score(
            **names_of(cell) | {"variant": spelt(variant)},
            metric=metric,
            value=value,
            seed=encoder.seed,
            data=data_kind(cell.generated),
            width=encoder.width,
            points=record["points"],
            classes=len(record["classes"]),
            scored_shapes=record["scored_shapes"],
            digest=cell.digest,
        )
        for variant, metric, value in measured
    ]


def run(cell: Metrics, resources: Resources) -> None:
    scores = read_scores(cell.shows)
    for shown in cell.beside_other_layers:
        if (layer := shown.encoder.regularised_layer) and not shown.encoder.variant:
            scores += _scores_of(shown, regularised_layer=layer)
    write_csv(cell.file, as_rows(scores))
    comparisons = compare(cell.shows)
    rows = ([rounded(v) if isinstance(v, float) else v for v in one] for one in comparisons)
    write_csv(cell.comparisons_file, [Comparison._fields, *rows])
    write_record(cell, comparisons=comparisons)
