"""From intervals to a claim's verdict, with the correction for their number.

A claim is right or wrong, so only one of its two verdicts can be an error, and each gets the
claim's whole share. To show that u of n things hold, the share is split n - u + 1 ways; to show
that they do not, u ways (Benjamini and Heller's partial conjunction, by Bonferroni).
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from pointtransfer.exhibits.intervals import Interval
from pointtransfer.studies.claims import CLAIMS, ERROR, Part

SUPPORTED, INCONCLUSIVE, CONTRADICTED = 1, 0, -1

Effect = Callable[[float], Interval]  # at a level of confidence


@dataclass(frozen=True, eq=False)
class Decision:
    sign: int
    level: float
    interval: Interval
    slack: float  # how far the estimate is inside the expected range

    @property
    def standing(self) -> tuple[int, float]:
        return self.sign, self.slack


def decide(part: Part, parts: int, effects: Sequence[tuple[str, Effect]]) -> list[Decision]:
    """On each effect, given with its backbone. `parts` counts the claim's, run or not."""
    backbones = [backbone for backbone, _ in effects]
    count, share = len(set(backbones)), ERROR / len(CLAIMS)
    needed = _needed(part, count)
    return [
        _decision(
            part,
            effect,
            share / (count - needed + 1),
            share / (parts * needed * backbones.count(backbone)),
        )
        for backbone, effect in effects
    ]


def deciding(part: Part, backbones: Sequence[str], decisions: Sequence[Decision]) -> Decision:
    """The weakest of the last backbone that the part needs. Its sign is the part's."""
    by_backbone = defaultdict(list)
    for backbone, decision in zip(backbones, decisions, strict=True):
        by_backbone[backbone].append(decision)
    ranked = sorted(map(weakest, by_backbone.values()), key=attrgetter("standing"))
    return ranked[-_needed(part, len(ranked))]


def weakest(decisions: Sequence[Decision]) -> Decision:
    return min(decisions, key=attrgetter("standing"))


def _needed(part: Part, backbones: int) -> int:
    return {"every": backbones, "most": backbones // 2 + 1, "any": 1}[part.across]


def _decision(part: Part, effect: Effect, to_support: float, to_contradict: float) -> Decision:
    least, most = part.expected
    estimate = effect(1 - ERROR).estimate
    slack = min(estimate - least, most - estimate)
    ways_out = sum(abs(end) < float("inf") for end in part.expected)
    # The estimate leaves one verdict possible, and only one end of the interval can err.
    level = 1 - 2 * (to_support if slack > 0 else to_contradict / ways_out)
    found = effect(level)
    is_inside = least < found.low and found.high < most
    is_outside = found.high < least or most < found.low
    return Decision(int(is_inside) - int(is_outside), level, found, slack)
