"""What the CSV files share: how a row names its cell and holds a number, and the writing."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from pointtransfer.cells.training import Transfer
from pointtransfer.core.files import write_text
from pointtransfer.core.spreadsheets import as_text
from pointtransfer.exhibits.style import spelt


def names_of(cell: Transfer) -> dict[str, str]:
    """The first columns of published.csv, metrics.csv and comparisons.csv."""
    return {
        "backbone": cell.encoder.family,
        "strategy": cell.encoder.strategy,
        "source": cell.encoder.source_name,
        "target": cell.scored_on.name,
        "protocol": cell.protocol,
        "variant": spelt(cell.encoder.variant | cell.variant),
    }


def data_kind(generated: bool) -> str:
    return "generated" if generated else "real"


def rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 2) + 0.0  # never -0.0


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_as_text, row) for row in rows)
    write_text(path, text.getvalue())


def _as_text(entry: object) -> object:
    return as_text(entry) if isinstance(entry, str) else entry
