"""The grid's seed groups on one target, by their validation scores. No test result sways it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pointtransfer.cells.transfer import Transfer
from pointtransfer.core.records import read_record
from pointtransfer.exhibits.intervals import Sample, is_behind
from pointtransfer.exhibits.seed_groups import SeedGroup, controls_of, seed_groups_of

WINNER, TIED, BEHIND = "winner", "too close to tell", "behind"
SPLITS = ("validation", "test")  # a candidate has a sample of each name


@dataclass(frozen=True, eq=False)
class Candidate:
    group: SeedGroup
    validation: Sample
    test: Sample | None

    @property
    def best_cell(self) -> Transfer:
        """Of its seeds, the best on validation."""
        return self.group.cells[self.validation.values.argmax()]


class Ranking:
    """A group with a diverged seed is no candidate. Without candidates there is no winner."""

    def __init__(self, cells: Sequence[Transfer], shows_test: bool) -> None:
        assert all(cell.scored_on.splits == ("validation",) for cell in cells)
        self.cells, self.target, self.metric = cells, cells[0].scored_on, cells[0].metrics[0]
        self.task = cells[0].task
        groups = seed_groups_of(cells)
        self.diverged = [group for group in groups if group.diverged]
        self.control_groups = controls_of(groups)
        self._by_group = {g: self._candidate(g, shows_test) for g in groups if not g.diverged}
        self.candidates = sorted(self._by_group.values(), key=_place)
        self.has_test = any(one.test for one in self.candidates)
        others = self.candidates[1:]
        self.verdicts = dict.fromkeys(self.candidates[:1], WINNER) | {
            one: BEHIND if is_behind(one.validation, self.winner.validation, len(others)) else TIED
            for one in others
        }

    @property
    def winner(self) -> Candidate:
        return self.candidates[0]

    def control_of(self, group: SeedGroup) -> Candidate | None:
        """None if it is not pre-trained, or if its control diverged."""
        control = self.control_groups.get(group)
        return self._by_group.get(control) if control else None

    def candidate_of(self, group: SeedGroup) -> Candidate | None:
        return self._by_group.get(group)

    @property
    def groups(self) -> list[SeedGroup]:
        """The candidates' in order, and then those that diverged."""
        return [*(one.group for one in self.candidates), *self.diverged]

    @property
    def tied(self) -> list[Candidate]:
        return [one for one in self.candidates if self.verdicts[one] == TIED]

    @property
    def chosen(self) -> Transfer:
        """The cell whose model is the one to take away."""
        return self.winner.best_cell

    @property
    def last_split(self) -> str:
        return "test" if self.has_test else "validation"

    def outcome(self) -> dict[str, Any]:
        """The chosen cell's record, with its results on the last split that is shown."""
        record = read_record(self.chosen)
        return record | record["test"] if self.has_test else record

    @property
    def unbeaten_guess(self) -> tuple[str, str, float] | None:
        """The largest class, with a split and its score there, if the winner does no better."""
        record = read_record(self.chosen)
        sizes = _class_sizes(record)
        if np.count_nonzero(sizes) < 2:
            return None
        largest = int(sizes.argmax())
        for split, outcome in zip(SPLITS, (record, record.get("test")), strict=True):
            if outcome and (own := getattr(self.winner, split)):
                guess = self.winner.group.sample_of([_always(largest, outcome)], self.metric).mean
                if own.mean <= guess + 1e-9:
                    return record["classes"][largest], split, guess
        return None

    def _candidate(self, group: SeedGroup, shows_test: bool) -> Candidate:
        records, test = list(map(read_record, group.cells)), None
        if shows_test and "test" in records[0]:
            test = group.sample_of([record["test"] for record in records], self.metric)
        return Candidate(group, group.sample_of(records, self.metric), test)


def rankings(cells: Sequence[Transfer], shows_test: bool) -> list[Ranking]:
    targets = dict.fromkeys(cell.scored_on.name for cell in cells)
    return [Ranking([c for c in cells if c.scored_on.name == name], shows_test) for name in targets]


def _class_sizes(outcome: dict[str, Any]) -> np.ndarray:
    if "confusions" in outcome:
        return np.sum(outcome["confusions"], (0, 2))
    return np.bincount(outcome.get("labels", [0]))


def _always(label: int, outcome: dict[str, Any]) -> dict[str, Any]:
    """The outcome of giving that label to every shape, or to every point."""
    if "confusions" not in outcome:
        return outcome | {"predicted": [label] * len(outcome["labels"])}
    confusions = np.zeros_like(outcome["confusions"])
    confusions[:, :, label] = np.sum(outcome["confusions"], 2)
    return outcome | {"confusions": confusions}


def _place(candidate: Candidate) -> tuple[float, bool, int]:
    """Equal scores go to the simpler candidate. Measured times would differ from run to run."""
    group = candidate.group
    protocol = group.first.task.protocols.index(group.first.protocol_spec)
    return -round(candidate.validation.mean, 9), not group.is_control, protocol
