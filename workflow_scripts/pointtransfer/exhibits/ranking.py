"""One target's candidates, by their validation scores. No test result sways the choice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from pointtransfer.cells.answer import Final, Rival
from pointtransfer.cells.transfer import Transfer
from pointtransfer.core.errors import UserError
from pointtransfer.core.records import divergence_of, read_brief, read_record
from pointtransfer.exhibits.intervals import Sample, is_behind
from pointtransfer.exhibits.seed_groups import SeedGroup, controls_of, seed_groups_of

WINNER, TIED, BEHIND, STOPPED = "winner", "too close to tell", "behind", "stopped early"
SPLITS = ("validation", "test")  # a candidate has a sample of each name
# So few scenes give no useful interval, and on a single one a poorer model can lead by some points.
FEWEST_UNITS, LUCKY_LEAD = 5, 10

Outcome = dict[str, Any]  # a record, or its part about the test split


class Group(SeedGroup):
    """A candidate's seeds."""

    @property
    def title(self) -> str:
        return " · ".join(filter(None, [super().title, self.features_said]))

    @property
    def variant(self) -> dict[str, str]:
        """Without what the answer says in words."""
        return {k: v for k, v in self.whole_variant.items() if k not in ("features", "folds")}

    @property
    def whole_variant(self) -> dict[str, str]:
        return super().variant

    @property
    def features(self) -> list[str]:
        return list(filter(None, self.whole_variant.get("features", "").split("+")))

    @property
    def features_said(self) -> str:
        return f"with {', '.join(self.features)}" * bool(self.features)

    @property
    def stopped(self) -> str:
        """Such as "stopped after 1 of 5 folds". Empty if every seed went through them all."""
        done = [read_brief(cell).get("stopped") for cell in self.cells]
        least = min(filter(None, done), default=0)
        return f"stopped after {least} of {self.whole_variant['folds']} folds" if least else ""

    @property
    def precedence(self) -> tuple[int, ...]:
        """Among equal scores. A pre-trained network is the likeliest to hold up on new data."""
        protocol = self.first.task.protocols.index(self.first.protocol_spec)
        return 1, self.is_control, protocol, len(self.features)


@dataclass(frozen=True, eq=False)
class RivalGroup(Group):
    cells: tuple[Rival, ...]  # type: ignore[assignment]

    @property
    def is_control(self) -> bool:
        return False

    @property
    def seeds(self) -> list[int]:
        return [cell.seed for cell in self.cells]

    @property
    def diverged(self) -> list[int]:
        return [cell.seed for cell in self.cells if divergence_of(cell)]

    @property
    def whole_variant(self) -> dict[str, str]:
        return self.cells[0].variant

    @property
    def title(self) -> str:
        return " · ".join(filter(None, [self.cells[0].spec.label, self.features_said]))

    @property
    def learns(self) -> bool:
        return self.cells[0].spec.learns

    @property
    def precedence(self) -> tuple[int, ...]:
        """Whatever only equals the largest class has learnt nothing."""
        return 2 * self.learns, len(self.features)


@dataclass(frozen=True, eq=False)
class Candidate:
    group: Group
    outcomes: Mapping[str, Sequence[Outcome]]  # by split, and then by seed
    metric: str

    def sample(self, split: str, metric: str) -> Sample | None:
        outcomes = self.outcomes.get(split)
        return self.group.sample_of(outcomes, metric) if outcomes else None

    @cached_property
    def validation(self) -> Sample:
        return self.group.sample_of(self.outcomes["validation"], self.metric)

    @cached_property
    def test(self) -> Sample | None:
        return self.sample("test", self.metric)

    @property
    def best_seed(self) -> int:
        """Its place among the seeds. It is the best on validation."""
        return int(self.validation.values.argmax())

    @property
    def best_cell(self) -> Transfer | Rival:
        return self.group.cells[self.best_seed]


class Ranking:
    """A group with a seed that diverged or stopped early is no candidate."""

    def __init__(self, final: Final) -> None:
        self.final, self.cells, self.target = final, final.transfers, final.data
        self.task, self.metric = final.task, final.metric
        networks = [Group(one.cells) for one in seed_groups_of(self.cells)]
        by_seed = groupby(final.rivals, lambda cell: cell.target.parents[1])
        groups = [*networks, *(RivalGroup(tuple(seeds)) for _, seeds in by_seed)]
        self.diverged = [group for group in groups if group.diverged]
        self.stopped = [group for group in groups if not group.diverged and group.stopped]
        self.control_groups = _controls_of(networks)
        left = (group for group in groups if group not in (*self.diverged, *self.stopped))
        self._by_group = {group: self._candidate(group) for group in left}
        self.candidates = sorted(self._by_group.values(), key=lambda c: _place(c, c.validation))
        if not self.candidates:
            raise UserError(f"every candidate on '{self.target.name}' diverged.")
        if self.spared and (classical := self.best_rival(learns=True)):
            self.candidates.sort(key=lambda one: one is not classical)
        self.has_test = bool(self.winner.test)
        others = self.candidates[1:]
        self.verdicts = {self.winner: WINNER} | {
            one: BEHIND if is_behind(one.validation, self.winner.validation, len(others)) else TIED
            for one in others
        }

    @property
    def winner(self) -> Candidate:
        return self.candidates[0]

    @cached_property
    def spared(self) -> bool:
        """Whether the classical model wins though a network leads it, by no more than luck."""
        best, classical = self.candidates[0], self.best_rival(learns=True)
        if self.task.cross_validation or not classical or isinstance(best.group, RivalGroup):
            return False
        guess, units = self.best_rival(learns=False), best.validation.units
        has_learnt = not guess or classical.validation.mean > guess.validation.mean
        lead = best.validation.mean - classical.validation.mean
        return has_learnt and units < FEWEST_UNITS and lead < LUCKY_LEAD / units**0.5

    @property
    def folds(self) -> int:
        """0 if the candidates are scored on the validation split."""
        return getattr(self.cells[0], "folds", 0)

    def control_of(self, group: Group) -> Candidate | None:
        """None if it is not pre-trained, or if its control has no score."""
        control = self.control_groups.get(group)
        return self._by_group.get(control) if control else None

    def candidate_of(self, group: Group) -> Candidate | None:
        return self._by_group.get(group)

    def best_rival(self, learns: bool) -> Candidate | None:
        """The classical model, or the largest class."""
        rivals = (c for c in self.candidates if isinstance(c.group, RivalGroup))
        return next((c for c in rivals if c.group.learns == learns), None)  # type: ignore[attr-defined]

    @property
    def groups(self) -> list[Group]:
        """The candidates' in order, and then those without a score."""
        return [*(one.group for one in self.candidates), *self.stopped, *self.diverged]

    @property
    def tied(self) -> list[Candidate]:
        return [one for one in self.candidates if self.verdicts[one] == TIED]

    @property
    def chosen(self) -> Transfer | Rival:
        """The cell that the final model is made from."""
        return self.winner.best_cell

    @property
    def last_split(self) -> str:
        return "test" if self.has_test else "validation"

    def outcome(self) -> Outcome:
        """The chosen cell's record, with its results on the last split that is shown."""
        outcomes, seed = self.winner.outcomes, self.winner.best_seed
        return outcomes["validation"][seed] | outcomes[self.last_split][seed]

    @cached_property
    def unbiased(self) -> Candidate | None:
        """The choice, scored only on examples that had no say in it. Its one split is "test".

        Those are the test split's. Under cross-validation, unless that split is the user's own,
        each fold is added, with the predictions of the candidate that wins on the other folds.
        """
        winner, test = self.winner, self.winner.outcomes.get("test")
        if not self.folds or (test and not test[0].get("drawn")):
            return Candidate(winner.group, {"test": test}, self.metric) if test else None
        folds = np.array(winner.outcomes["validation"][0]["folds"])
        parts = [self._as_chosen_without(folds == fold) for fold in np.unique(folds)]
        by_seed = zip(*parts, *[test] if test else [], strict=True)
        return Candidate(winner.group, {"test": list(map(_joined, by_seed))}, self.metric)

    def _as_chosen_without(self, in_fold: np.ndarray) -> list[Outcome]:
        def part(one: Candidate, kept: np.ndarray) -> list[Outcome]:
            return [_part(outcome, kept) for outcome in one.outcomes["validation"]]

        best = min(
            self._by_group.values(),
            key=lambda one: _place(one, one.group.sample_of(part(one, ~in_fold), self.metric)),
        )
        return part(best, in_fold)

    def _candidate(self, group: Group) -> Candidate:
        outcomes = {"validation": (records := list(map(read_record, group.cells)))}
        if self.final.shows_test and "test" in records[0]:
            outcomes["test"] = [record["test"] for record in records]
        return Candidate(group, outcomes, self.metric)


def _controls_of(groups: Sequence[Group]) -> dict[Group, Group]:
    return controls_of(groups)  # type: ignore[return-value]


def _place(candidate: Candidate, score: Sample) -> tuple[float, ...]:
    return -round(score.mean, 9), *candidate.group.precedence


def _part(outcome: Outcome, kept: np.ndarray) -> Outcome:
    names = outcome.keys() & {"labels", "predicted", "units"}
    return {name: np.array(outcome[name])[kept] for name in names}


def _joined(parts: Sequence[Outcome]) -> Outcome:
    """Of classifications, no two of which share a unit."""
    units = [np.array(part.get("units", range(len(part["labels"])))) for part in parts]
    whole = {name: np.hstack([part[name] for part in parts]) for name in ("labels", "predicted")}
    apart = np.hstack([own * len(parts) + place for place, own in enumerate(units)])
    return whole | {"units": apart, "scored_shapes": len(apart)}


def confusion_of(outcome: Outcome) -> np.ndarray:
    """(classes, classes), with a row for each true class."""
    if "confusion" in outcome:
        return np.array(outcome["confusion"])
    counts = np.zeros((len(outcome["classes"]),) * 2, int)
    np.add.at(counts, (outcome["labels"], outcome["predicted"]), 1)
    return counts
