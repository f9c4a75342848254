"""The chart that the report leads with: each gain over its control, with its interval."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd
from matplotlib.ticker import MaxNLocator

from pointtransfer.cells.transfer import Transfer
from pointtransfer.exhibits.findings import ONE_SEED
from pointtransfer.exhibits.gains import Gain, panels
from pointtransfer.exhibits.notes import outside_weights
from pointtransfer.exhibits.report.opening import tally
from pointtransfer.exhibits.style import title


class Panel(NamedTuple):
    heading: str
    gains: list[Gain]
    ticks: list[float]  # in points, from one end of its axis to the other

    def place(self, points: float) -> float:
        """In percent of the axis."""
        return round(100 * (points - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 1)


class Chart(NamedTuple):
    panels: list[Panel]
    variants: list[Panel]  # which would count their cells once more
    cautions: list[str]

    @property
    def counted(self) -> list[Gain]:
        return [gain for panel in self.panels for gain in panel.gains]

    @property
    def by_strategy(self) -> list[str]:
        tested = defaultdict(list)
        for gain in (gain for gain in self.counted if gain.low is not None):
            tested[title(gain.cell.encoder.strategy)].append(gain)
        return [tally(strategy, own) for strategy, own in tested.items()]


def chart(cells: Sequence[Transfer], plain: Sequence[Transfer], compared: pd.DataFrame) -> Chart:
    """The `plain` cells lead, on the test split where a target has it. Without any, all do."""
    tested = {cell.scored_on.name for cell in plain if cell.scored_on.splits == ("test",)}
    leading = {
        cell.target
        for cell in plain
        if cell.scored_on.splits == ("test",) or cell.scored_on.name not in tested
    }
    first = _panels([cell for cell in cells if cell.target in leading], compared)
    rest = _panels([cell for cell in cells if cell.target not in leading], compared)
    cautions = outside_weights(cells) + [ONE_SEED] * any(compared.seeds == 1)
    return Chart(first or rest, rest if first else [], cautions)


def _panels(cells: Sequence[Transfer], compared: pd.DataFrame) -> list[Panel]:
    return [Panel(name, own, _ticks(own)) for name, own in panels(cells, compared).items()]


def _ticks(gains: Sequence[Gain]) -> list[float]:
    ends = [0.0, *(end or 0 for gain in gains for end in (gain.points, gain.low, gain.high))]
    locator = MaxNLocator(6, steps=[1, 2, 5, 10])
    return list(locator.tick_values(min(ends), max(*ends, min(ends) + 1)))
