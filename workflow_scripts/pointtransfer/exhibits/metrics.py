"""Scores as rows, spelt as the published tables spell them, and metrics.csv."""

from collections.abc import Iterator
from math import nan
from typing import Any

from pointtransfer.cells.exhibits import Metrics
from pointtransfer.cells.transfer import CLASS_MEAN, Transfer
from pointtransfer.core.records import divergence_of, read_brief, write_record
from pointtransfer.core.resources import Resources
from pointtransfer.exhibits.comparisons import compare
from pointtransfer.exhibits.divergence import status_if_needed, status_of
from pointtransfer.exhibits.rows import KEYS, data_kind, frame_of, names_of, rounded, write_frame
from pointtransfer.exhibits.seed_groups import SeedGroup
from pointtransfer.exhibits.style import spelt

SIZES = ["width", "points", "classes", "scored_shapes"]
COLUMNS = [*KEYS, "value", "seed", "data", *SIZES, "digest", "status"]


def run(cell: Metrics, resources: Resources) -> None:
    rows = [row for shown in cell.shows for row in score_rows(shown)]
    for shown in cell.beside_other_layers:
        if (layer := shown.encoder.regularised_layer) and not shown.encoder.variant:
            rows += score_rows(shown, regularised_layer=layer)
    write_frame(cell.file, frame_of(rows, COLUMNS))
    compared = compare(cell.shows)
    exact = compared.to_numpy().tolist()
    shortened = ([rounded(v) if isinstance(v, float) else v for v in row] for row in exact)
    write_frame(
        cell.comparisons_file, status_if_needed(frame_of(shortened, list(compared.columns)))
    )
    write_record(cell, comparisons=exact)


def score_of(cell: Transfer, metric: str) -> float:
    """In percent and unrounded. It is NaN if the cell diverged, and so is any mean over it."""
    if divergence_of(cell):
        return nan
    if metric == CLASS_MEAN:
        return SeedGroup((cell,)).sample(metric).mean
    return read_brief(cell)["metrics"][metric]


def score_rows(cell: Transfer, **spelt_out: str) -> Iterator[dict[str, Any]]:
    """Its rows of metrics.csv, with `spelt_out` added to each variant."""
    record, encoder = read_brief(cell), cell.encoder
    variant = spelt_out | encoder.variant | cell.variant
    metrics = record.get("metrics", dict.fromkeys(cell.metrics or ["accuracy"]))
    if CLASS_MEAN in cell.all_metrics:
        metrics = metrics | {
            CLASS_MEAN: None if divergence_of(cell) else score_of(cell, CLASS_MEAN)
        }
    measured = [(variant, metric, value) for metric, value in metrics.items()]
    for layer, accuracy in record.get("accuracy_by_layer", {}).items():
        measured.append((variant | {"layer": layer}, "accuracy", accuracy))
    for variant, metric, value in measured:
        yield names_of(cell) | {
            "variant": spelt(variant),
            "metric": metric,
            "value": rounded(value),
            "seed": encoder.seed,
            "data": data_kind(cell.generated),
            "width": encoder.width,
            "points": record.get("points"),
            "classes": len(record["classes"]) if "classes" in record else None,
            "scored_shapes": record.get("scored_shapes"),
            "digest": record["digest"],
            "status": status_of(cell),
        }
