"""Each pre-trained cell's gain over its control, in a panel for each target and protocol."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from pointtransfer.cells.transfer import Transfer
from pointtransfer.exhibits.divergence import OK
from pointtransfer.exhibits.notes import describe, split_title
from pointtransfer.exhibits.published import key_of
from pointtransfer.exhibits.rows import KEYS
from pointtransfer.exhibits.seed_groups import seed_groups_of
from pointtransfer.exhibits.style import dataset_title, measure_title, title


class Gain(NamedTuple):
    """Scores are in percent, and gains in points. A gap is None."""

    cell: Transfer  # of its first seed
    label: str  # its strategy, and whatever else tells it from the backbone's other rows
    score: float | None
    control: float | None
    points: float | None
    low: float | None
    high: float | None
    status: str

    @property
    def sign(self) -> int:
        """1 or −1 if its interval lies above or below zero, and otherwise 0."""
        return ((self.low or 0) > 0) - ((self.high or 0) < 0)

    @property
    def text(self) -> str:
        if self.points is None:
            return "no control with these seeds" if self.status == OK else self.status
        within = "" if self.low is None else f" ({self.low:+z.1f} to {self.high:+z.1f})"
        return f"{self.points:+z.1f}{within}"


def panels(cells: Sequence[Transfer], compared: pd.DataFrame) -> dict[str, list[Gain]]:
    """By heading, from the rows of comparisons.csv. A cell counts once, by its first metric."""
    rows = {tuple(row[key] for key in KEYS): row for row in compared.to_dict("records")}
    groups = [one for one in seed_groups_of(cells) if one.first.metrics and not one.is_control]
    sources = {group.first.encoder.source_name for group in groups} - {""}
    found: dict[str, dict[str, list[Gain]]] = defaultdict(lambda: defaultdict(list))
    for group in groups:
        cell, encoder = group.first, group.first.encoder
        if not (row := rows.get(key_of(cell, cell.metrics[0]))):  # it failed
            continue
        has_source = encoder.source_name and len(sources) > 1
        words = [title(encoder.strategy), group.settings]
        words += [f"from {dataset_title(encoder.source_name)}"] * bool(has_source)
        numbers = (row[name] for name in ("mean", "control", "gain", "gain_low", "gain_high"))
        gain = Gain._make([cell, ", ".join(filter(None, words)), *numbers, row["status"]])
        found[_heading(cell)][encoder.family].append(gain)
    return {
        heading: [gain for own in by_backbone.values() for gain in own]
        for heading, by_backbone in found.items()
    }


def _heading(cell: Transfer) -> str:
    split, metric = split_title(cell), measure_title(cell.metrics[0])
    return f"{title(cell.protocol)} on {describe(cell.scored_on)}: {split} {metric}"
