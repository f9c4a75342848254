"""Each claim's verdict on a run's cells, with the comparisons behind it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import exp, isfinite

from pointtransfer.exhibits.claims import decisions
from pointtransfer.exhibits.claims.decisions import CONTRADICTED, INCONCLUSIVE, SUPPORTED, Decision
from pointtransfer.exhibits.claims.effects import Measured, is_ratio, measure, printed_effect
from pointtransfer.exhibits.intervals import LEVEL
from pointtransfer.exhibits.paper_setting import Difference, differences, in_words, paper_cells
from pointtransfer.exhibits.published import Printed
from pointtransfer.exhibits.style import dataset_title, title
from pointtransfer.studies.claims import CLAIMS, Claim, Part
from pointtransfer.studies.evidence import Key, Pairing, Result, Seeds, by_key, pairings

NOT_RUN, NO_VERDICT = "not run", "no verdict"
WORDS = {SUPPORTED: "supported", INCONCLUSIVE: "inconclusive", CONTRADICTED: "contradicted"}


@dataclass(frozen=True, eq=False)
class Compared:
    part: Part
    pairing: Pairing
    paper: Pairing  # the nearest in the published setting
    measured: Measured
    decision: Decision  # it counts only without an obstacle

    @property
    def obstacle(self) -> str:
        return _obstacle(self.pairing)

    @property
    def verdict(self) -> str:
        return NO_VERDICT if self.obstacle else WORDS[self.decision.sign]

    @property
    def plain_ends(self) -> tuple[float, ...]:
        _, low, high = self.measured.effect(LEVEL)
        return (low, high) if isfinite(high - low) and not self.measured.is_one_unit else ()

    @property
    def corrected_ends(self) -> tuple[float, ...]:
        return () if self.obstacle or not self.plain_ends else self.decision.interval[1:]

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
    deciding: Compared | None
    published: list[Pairing]

    @property
    def verdict(self) -> str:
        return self.deciding.verdict if self.deciding else NOT_RUN


@dataclass(frozen=True)
class Outcome:
    claim: Claim
    parts: list[PartOutcome]

    @property
    def comparisons(self) -> list[Compared]:
        return [one for part in self.parts for one in part.comparisons]

    @property
    def deciding(self) -> Compared | None:
        found = _counted([part.deciding for part in self.parts if part.deciding])
        return min(found, key=lambda one: one.decision.standing, default=None)

    @property
    def verdict(self) -> str:
        """One part can contradict a claim. Support takes them all."""
        verdict = self.deciding.verdict if self.deciding else NOT_RUN
        return WORDS[INCONCLUSIVE] if verdict == WORDS[SUPPORTED] and self._untested else verdict

    @property
    def remarks(self) -> list[str]:
        if self.verdict not in WORDS.values():
            return sorted({one.obstacle for one in self.comparisons})
        return ["proxy setting"] * bool(self.differences) + ["tested in part"] * self._untested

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

    @property
    def _untested(self) -> bool:
        return any(part.verdict not in WORDS.values() for part in self.parts)


def judge(cells: Iterable[Result]) -> list[Outcome]:
    found = by_key(cells)
    return [
        Outcome(claim, [_judge(claim, part, found) for part in claim.parts]) for claim in CLAIMS
    ]


def _judge(claim: Claim, part: Part, found: dict[Key, Seeds]) -> PartOutcome:
    published = pairings(part, by_key(c for name in claim.exhibits for c in paper_cells(name)))
    made, comparisons = _preferred(pairings(part, found), published), []
    # Those that cannot count are kept apart, so that they use none of the others' share of error.
    for group in ([p for p in made if not _obstacle(p)], [p for p in made if _obstacle(p)]):
        measured = [measure(part, one) for one in group]
        effects = [(p.key.backbone, m.effect) for p, m in zip(group, measured, strict=True)]
        decided = decisions.decide(part, len(claim.parts), effects)
        for pairing, values, decision in zip(group, measured, decided, strict=True):
            paper = max(published, key=lambda other: _likeness(pairing, other))
            decision = replace(decision, sign=INCONCLUSIVE) if _obstacle(pairing) else decision
            comparisons.append(Compared(part, pairing, paper, values, decision))
    if not (counted := {one.decision: one for one in _counted(comparisons)}):
        return PartOutcome(part, [], None, published)
    backbones = [one.pairing.key.backbone for one in counted.values()]
    deciding = counted[decisions.deciding(part, backbones, list(counted))]
    return PartOutcome(part, comparisons, deciding, published)


def _obstacle(pairing: Pairing) -> str:
    return "generated data" if pairing.generated else "one seed" if pairing.seeds < 2 else ""


def _counted(comparisons: Sequence[Compared]) -> Sequence[Compared]:
    """If none can give a verdict, all of them, so that there is still an effect to show."""
    return [one for one in comparisons if not one.obstacle] or comparisons


def _preferred(made: list[Pairing], published: list[Pairing]) -> list[Pairing]:
    """For each backbone: real data, then the test split, then the published datasets."""
    names = {(one.key, one.rival_key) for one in published}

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
