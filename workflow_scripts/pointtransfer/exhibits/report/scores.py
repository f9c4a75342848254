"""The table of every score: comparisons.csv in the page's own words, beside published values."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from pointtransfer.cells.transfer import Transfer
from pointtransfer.exhibits.notes import describe, source_title
from pointtransfer.exhibits.published import Printed, key_of, printed_for
from pointtransfer.exhibits.style import measure_title, title


class Row(NamedTuple):
    labels: list[str]
    names: str  # as the config spells them, which the filter takes too
    numbers: Any  # its row of comparisons.csv
    printed: Printed | None


def rows(cells: Sequence[Transfer], compared: pd.DataFrame) -> list[Row]:
    by_key = {key_of(cell, metric): cell for cell in cells for metric in cell.all_metrics}
    found = []
    for numbers in compared.itertuples(index=False):
        cell, (variant, metric) = by_key[numbers[:7]], numbers[5:7]
        labels = [title(cell.encoder.family), title(cell.encoder.strategy)]
        labels += [source_title(cell.encoder), describe(cell.scored_on), title(cell.protocol)]
        labels += [variant.replace(";", ", "), measure_title(metric)]
        printed = printed_for(cell, metric) if metric in cell.metrics else None
        found.append(Row(labels, " ".join([*numbers[:5], metric]), numbers, printed))
    return found
