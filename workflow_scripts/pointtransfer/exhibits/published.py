"""The scores that the studies print, for standing beside ours."""

import csv
import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pointtransfer.cells.exhibits import PUBLISHED_SCORES
from pointtransfer.cells.transfer import Transfer
from pointtransfer.exhibits.paper_setting import Difference, differences, in_words, paper_cells
from pointtransfer.exhibits.rows import names_of
from pointtransfer.studies.evidence import Result
from pointtransfer.studies.exhibits import PUBLISHED, STRL

DIFFERS = "†"
FROM_ELSEWHERE = f"{DIFFERS} The published value is from another setting."
DEPARTURES = f"How this run differs from the published setting ({DIFFERS})"
WORKS = {
    "Hadgi et al.": "Hadgi, Li and Ovsjanikov, To Supervise or Not to Supervise",
    "Huang et al.": "Huang, Xie, Zhu and Zhu, Spatio-temporal Self-Supervised Representation "
    "Learning for 3D Point Clouds",
}
_KEYS = ("backbone", "strategy", "source", "target", "protocol", "variant", "metric")


@dataclass(frozen=True)
class Printed:
    value: float
    authors: str
    differences: Sequence[Difference]  # of our setting from theirs

    def text(self, form: str = ".1f") -> str:
        return f"{self.value:{form}}" + DIFFERS * bool(self.differences)


def printed_for(cell: Result, metric: str) -> Printed | None:
    """For the same network, strategy, target and protocol; from the same source if there is one."""
    if not isinstance(cell, Transfer) or not (found := _by_role().get((_role(cell), metric))):
        return None
    paper, value, authors = found.get(cell.encoder.source_name) or next(iter(found.values()))
    return Printed(value, authors, differences(cell, paper))


def credit(printed: Iterable[Printed]) -> str:
    works = dict.fromkeys(WORKS[one.authors] for one in printed)
    return f"Published values are not from this run, but from {'; and '.join(works)}."


def departures(printed: Iterable[Printed]) -> list[str]:
    return in_words(difference for one in printed for difference in one.differences)


def key_of(cell: Transfer, metric: str) -> tuple[str, ...]:
    return *names_of(cell).values(), metric


def _role(cell: Transfer) -> tuple[object, ...]:
    encoder = cell.encoder
    pretraining = encoder.backbone, encoder.strategy, encoder.regularised_layer, encoder.marks
    return type(cell), *pretraining, cell.scored_on.name, cell.protocol, cell.layer, cell.marks


@functools.cache
def _by_role() -> dict[tuple[object, str], dict[str, tuple[Transfer, float, str]]]:
    rows = csv.DictReader(PUBLISHED_SCORES.read_text("utf-8").splitlines())
    values = {tuple(row[key] for key in _KEYS): float(row["value"]) for row in rows}
    found: dict[tuple[object, str], dict[str, tuple[Transfer, float, str]]] = defaultdict(dict)
    for exhibit in PUBLISHED:
        authors = "Huang et al." if exhibit in STRL else "Hadgi et al."
        for cell in (cell for cell in paper_cells(exhibit) if isinstance(cell, Transfer)):
            for metric in cell.metrics:
                if value := values.get(key_of(cell, metric)):
                    found[_role(cell), metric][cell.encoder.source_name] = cell, value, authors
    return dict(found)
