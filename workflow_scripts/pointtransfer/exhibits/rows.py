"""What the CSV files share: how a row names its cell and holds a number, and the writing."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from pointtransfer.cells.transfer import Transfer
from pointtransfer.core.files import write_text
from pointtransfer.core.spreadsheets import as_text
from pointtransfer.exhibits.style import spelt

# The first columns of published.csv, metrics.csv and comparisons.csv, by which they join.
KEYS = ["backbone", "strategy", "source", "target", "protocol", "variant", "metric"]


def names_of(cell: Transfer) -> dict[str, str]:
    """Its values of `KEYS`, but for the metric."""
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


def frame_of(rows: Iterable[Sequence | Mapping], columns: list[str] | None = None) -> pd.DataFrame:
    """Each entry keeps its type, so that a gap does not turn a column's integers into floats."""
    return pd.DataFrame(list(rows), columns=columns, dtype=object)


def write_frame(path: Path, frame: pd.DataFrame) -> None:
    """As CSV, in which no name can run as a spreadsheet's formula."""
    fields = frame.map(_as_field, na_action="ignore").rename(columns=_as_field)
    write_text(path, fields.to_csv(index=False, lineterminator="\n"))


def _as_field(entry: object) -> str:
    return as_text(entry) if isinstance(entry, str) else str(entry)
