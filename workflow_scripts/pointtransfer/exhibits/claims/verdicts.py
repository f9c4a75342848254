"""Each claim's verdicts on a run's cells, with the comparisons behind them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import exp, isfinite

from pointtransfer.exhibits.claims import decisions
from pointtransfer.exhibits.claims.decisions import CONTRADICTED, INCONCLUSIVE, SUPPORTED, Decision
from pointtransfer.exhibits.claims.effects import (
    BENCHMARK,
    QUESTIONS,
    Measured,
    bar,
    is_ratio,
    measure,
)
from pointtransfer.exhibits.claims.printed import printed_effect, published_pairings
from pointtransfer.exhibits.intervals import LEVEL
from pointtransfer.exhibits.paper_setting import Difference, differences, in_words
from pointtransfer.exhibits.published import Printed
from pointtransfer.exhibits.style import dataset_title, title
from pointtransfer.studies.claims import CLAIMS, Claim, Part
from pointtransfer.studies.evidence import Key, Pairing, Result, Seeds, by_key, pairings

NOT_RUN, NO_VERDICT = "not run", "no verdict"
WORDS = {SUPPORTED: "supported", INCONCLUSIVE: "inconclusive", CONTRADICTED: "contradicted"}
GENERATED, ONE_SEED, DIVERGED = "generated data", "one seed", "a seed diverged"
REPLICATION, PROXY, IN_PART = "replication", "proxy setting", "tested in part"


@dataclass(frozen=True, eq=False)
class Compared:
    part: Part
    pairing: Pairing
    paper: Pairing  # the nearest in the published setting
    measured: Measured
    decisions: dict[str, Decision]  # by question

    @property
    def obstacle(self) -> str:
        return obstacle_to(self.pairing)

    @property
    def is_tested(self) -> bool:
        return not self.obstacle and self.measured.seeds > 1

    def sign(self, question: str = BENCHMARK) -> int:
        sign = int(self.decisions[question].sign) if self.is_tested else INCONCLUSIVE
        return min(sign, INCONCLUSIVE) if self.measured.diverged else sign

    def verdict(self, question: str = BENCHMARK) -> str:
        return NO_VERDICT if self.obstacle else WORDS[self.sign(question)]

    @property
    def standing(self) -> tuple[int, float]:
        return self.sign(), self.decisions[BENCHMARK].slack

    def ends(self, question: str, level: float = LEVEL) -> tuple[float, ...]:
        """Of the interval, if it has any."""
        _, low, high = self.measured.effects[question](level)
        return (low, high) if isfinite(high - low) else ()

    def corrected_ends(self, question: str) -> tuple[float, ...]:
        return self.ends(question, self.decisions[question].level) if self.is_tested else ()

    @property
    def threshold(self) -> float:
        """What the chosen mean is set against, so that the effect is their difference."""
        share, offset = bar(self.part, self.pairing)
        return share * self.measured.means[1] + offset

    def shown(self, value: float) -> float:
        """In points, or as a ratio. Two seeds can give an interval too wide for a float."""
        return exp(min(value, 700)) if is_ratio(self.part) else value

    @property
    def differences(self) -> list[Difference]:
        ours, theirs = self.pairing, self.paper
        pairs = [(ours.chosen[0][0], theirs.chosen[0][0]), (ours.rivals[0][0], theirs.rivals[0][0])]
        found = [one for pair in pairs for one in differences(*pair)]
        if (over := self.part.mean_over) and _values(ours, over) != _values(theirs, over):
            found.append(Difference("Averaged", over, _values(ours, over), _values(theirs, over)))
        return found

    @property
    def printed(self) -> Printed | None:
        found = printed_effect(self.part, self.paper)
        return found and replace(found, differences=self.differences)


@dataclass(frozen=True)
class PartOutcome:
    part: Part
    comparisons: list[Compared]
    published: list[Pairing]

    @property
    def deciding(self) -> Compared | None:
        """The weakest comparison that the part needs, on this benchmark."""
        ranked = sorted(_counted(self.comparisons), key=lambda one: one.standing)
        return ranked[self._combined(ranked, range(len(ranked)))] if ranked else None

    def verdict(self, question: str = BENCHMARK) -> str:
        counted = _counted(self.comparisons)
        if not counted or counted[0].obstacle:
            return NO_VERDICT if counted else NOT_RUN
        sign = self._combined(counted, [one.sign(question) for one in counted])
        has_diverged = any(one.measured.diverged for one in counted)
        return WORDS[min(sign, INCONCLUSIVE) if has_diverged else sign]

    def _combined(self, comparisons: Sequence[Compared], values: Sequence[int]) -> int:
        return int(decisions.combined(self.part, [one.pairing for one in comparisons], values))


@dataclass(frozen=True)
class Outcome:
    claim: Claim
    parts: list[PartOutcome]

    @property
    def comparisons(self) -> list[Compared]:
        return [one for part in self.parts for one in part.comparisons]

    @property
    def deciding(self) -> Compared | None:
        found = _counted([one for part in self.parts if (one := part.deciding)])
        return min(found, key=lambda one: one.standing, default=None)

    def verdict(self, question: str = BENCHMARK) -> str:
        """One part can contradict a claim. Support takes them all."""
        found = {part.verdict(question) for part in self.parts}
        if not found & {*WORDS.values()}:
            return NO_VERDICT if NO_VERDICT in found else NOT_RUN
        if WORDS[CONTRADICTED] in found:
            return WORDS[CONTRADICTED]
        return found.pop() if len(found) == 1 else WORDS[INCONCLUSIVE]

    @property
    def remarks(self) -> list[str]:
        diverged = [DIVERGED] * any(one.measured.diverged for one in _counted(self.comparisons))
        if self.verdict() not in WORDS.values():
            return sorted({one.obstacle for one in self.comparisons}) + diverged
        in_part = any(part.verdict() not in WORDS.values() for part in self.parts)
        return [PROXY if self.differences else REPLICATION, *[IN_PART] * in_part, *diverged]

    @property
    def differences(self) -> list[str]:
        """From the published setting, of the comparisons that count."""
        counted = _counted(self.comparisons)
        lines = in_words(difference for one in counted for difference in one.differences)
        published = [one for part in self.parts for one in part.published]
        covered = {one.paper for one in counted}
        if counted and len(covered) < len(published):
            lacking = ", ".join(name for name in _names(published) if name not in _names(covered))
            extent = f"Extent: {len(covered)} of the {len(published)} published comparisons"
            lines.append(f"{extent}; none with {lacking}." if lacking else f"{extent}.")
        return lines


def judge(cells: Iterable[Result]) -> list[Outcome]:
    """Every claim's outcome, from the records of these cells."""
    found = by_key(cells)
    return [
        Outcome(claim, [_judge(claim, part, found) for part in claim.parts]) for claim in CLAIMS
    ]


def _judge(claim: Claim, part: Part, found: dict[Key, Seeds]) -> PartOutcome:
    made, published = preferred_pairings(claim, part, found), published_pairings(claim, part)
    comparisons = []
    # Those that cannot count are kept apart, so that they use none of the others' share of error.
    for group in ([p for p in made if not obstacle_to(p)], [p for p in made if obstacle_to(p)]):
        measured = [measure(part, one) for one in group]
        decided = {
            q: decisions.decide(part, len(claim.parts), group, [m.effects[q] for m in measured])
            for q in QUESTIONS
        }
        for place, pairing in enumerate(group):
            paper = max(published, key=lambda other: _likeness(pairing, other))
            own = {question: decided[question][place] for question in QUESTIONS}
            comparisons.append(Compared(part, pairing, paper, measured[place], own))
    return PartOutcome(part, comparisons, published)


def obstacle_to(pairing: Pairing) -> str:
    """Why it can give no verdict, whatever its results."""
    return GENERATED if pairing.generated else ONE_SEED if pairing.seeds < 2 else ""


def _counted(comparisons: Sequence[Compared]) -> Sequence[Compared]:
    """If none can give a verdict, all of them, so that there is still an effect to show."""
    return [one for one in comparisons if not one.obstacle] or comparisons


def preferred_pairings(claim: Claim, part: Part, found: dict[Key, Seeds]) -> list[Pairing]:
    """For each backbone: real data, then the test split, then the published datasets."""
    made = pairings(part, found)
    names = {(one.key, one.rival_key) for one in published_pairings(claim, part)}

    def rank(one: Pairing) -> tuple[bool, bool, bool]:
        on_test = one.key._replace(split="test"), one.rival_key._replace(split="test")
        return not one.generated, one.key.split == "test", on_test in names

    return [
        one
        for one in made
        if rank(one) == max(rank(other) for other in made if other.key.backbone == one.key.backbone)
    ]


def _likeness(ours: Pairing, paper: Pairing) -> tuple[bool, bool, int]:
    fields = zip(ours.key + ours.rival_key, paper.key + paper.rival_key, strict=True)
    alike = sum(one == other for one, other in fields)
    return ours.key.backbone == paper.key.backbone, ours.key.kind == paper.key.kind, alike


def _values(pairing: Pairing, field: str) -> str:
    keys = by_key(seeds[0] for seeds in pairing.chosen)
    return ", ".join(sorted((getattr(key, field) or "none" for key in keys), key="{:>9}".format))


def _names(made: Iterable[Pairing]) -> list[str]:
    keys = [key for one in made for key in (one.key, one.rival_key)]
    names = [*(title(k.backbone) for k in keys), *(title(k.strategy) for k in keys)]
    names += [dataset_title(name) for key in keys for name in (key.target, key.source) if name]
    return list(dict.fromkeys(names))
