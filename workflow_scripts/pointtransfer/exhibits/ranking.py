"""The grid's arms on one target, in order of their validation scores. No test result sways it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pointtransfer.cells.training import Transfer
from pointtransfer.core.records import read_record
from pointtransfer.exhibits.intervals import Sample, is_behind
from pointtransfer.exhibits.seed_groups import SeedGroup, controls_of, sample_of, seed_groups_of
from pointtransfer.registry.components import PROTOCOLS

WINNER, TIED, BEHIND = "winner", "too close to tell", "behind"


@dataclass(frozen=True, eq=False)
class Candidate:
    arm: SeedGroup
    validation: Sample
    test: Sample | None

    @property
    def best_cell(self) -> Transfer:
        """Of its seeds, the best on validation."""
        return self.arm.cells[self.validation.values.argmax()]


class Ranking:
    def __init__(self, cells: Sequence[Transfer], shows_test: bool) -> None:
        assert all(cell.scored_on.splits == ("validation",) for cell in cells)
        self.cells, self.target, self.metric = cells, cells[0].scored_on, cells[0].metrics[0]
        arms = seed_groups_of(cells)
        by_arm = {arm: self._candidate(arm, shows_test) for arm in arms}
        self.controls = {by_arm[a]: by_arm[control] for a, control in controls_of(arms).items()}
        self.candidates = sorted(by_arm.values(), key=_place)
        self.winner, *others = self.candidates
        best = self.winner.validation
        self.verdicts = {self.winner: WINNER} | {
            one: BEHIND if is_behind(one.validation, best, len(others)) else TIED for one in others
        }

    @property
    def tied(self) -> list[Candidate]:
        return [one for one in self.candidates if self.verdicts[one] == TIED]

    @property
    def chosen(self) -> Transfer:
        """The cell whose model is the one to take away."""
        return self.winner.best_cell

    @property
    def last_split(self) -> str:
        return "test" if self.winner.test else "validation"

    def outcome(self) -> dict[str, Any]:
        """The chosen cell's record, with its results on the last split that is shown."""
        record = read_record(self.chosen)
        return record | record["test"] if self.winner.test else record

    def _candidate(self, arm: SeedGroup, shows_test: bool) -> Candidate:
        records, test = arm.outcomes(), None
        if shows_test and "test" in records[0]:
            test = sample_of([record["test"] for record in records], self.metric, self.target)
        return Candidate(arm, sample_of(records, self.metric, self.target), test)


def rankings(cells: Sequence[Transfer], shows_test: bool) -> list[Ranking]:
    targets = dict.fromkeys(cell.scored_on.name for cell in cells)
    return [Ranking([c for c in cells if c.scored_on.name == name], shows_test) for name in targets]


def _place(candidate: Candidate) -> tuple[float, bool, int]:
    """Equal scores go to the simpler arm. Measured times would differ from run to run."""
    arm = candidate.arm
    protocol = PROTOCOLS.index(arm.first.protocol)
    return -round(candidate.validation.mean, 9), not arm.is_control, protocol
