"""From intervals to a claim's verdict, with the correction for their number.

A claim is right or wrong, so only one of its two verdicts can be an error, and each gets the
claim's whole share. To show that u of n things hold, the share is split n - u + 1 ways; to show
that they do not, u ways (Benjamini and Heller's partial conjunction, by Bonferroni).

An effect may hold arrays, with an entry for each simulated study. Its sign is then an array too.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isfinite

import numpy as np
from numpy.typing import ArrayLike

from pointtransfer.exhibits.intervals import LEVEL, Interval
from pointtransfer.studies.claims import CLAIMS, ERROR, Part, Range
from pointtransfer.studies.evidence import Pairing

SUPPORTED, INCONCLUSIVE, CONTRADICTED = 1, 0, -1

Effect = Callable[[float], Interval]  # at a level of confidence


@dataclass(frozen=True, eq=False)
class Decision:
    expected: Range
    effect: Effect
    to_support: float  # the level of the interval that has to lie inside the expected range
    to_contradict: float  # and of the one that has to lie outside it

    @cached_property
    def supports(self) -> np.ndarray:
        _, low, high = self.effect(self.to_support)
        return np.minimum(slack(self.expected, low), slack(self.expected, high)) > 0

    @cached_property
    def sign(self) -> np.ndarray:
        _, low, high = self.effect(self.to_contradict)
        is_outside = (high < self.expected[0]) | (self.expected[1] < low)
        return self.supports.astype(int) - is_outside

    @cached_property
    def slack(self) -> float:
        return float(slack(self.expected, self.effect(LEVEL).estimate))

    @property
    def level(self) -> float:
        """Of the one verdict that the estimate leaves possible."""
        return self.to_support if self.slack > 0 else self.to_contradict


def slack(expected: Range, effect: float) -> np.ndarray:
    """How far the effect is inside the expected range. An unknown one is infinitely far out."""
    ends = zip((1, -1), expected, strict=True)
    inside = np.min([way * (effect - end) for way, end in ends if isfinite(end)], axis=0)
    return np.where(np.isnan(inside), -np.inf, inside)


def decide(
    part: Part, parts: int, made: Sequence[Pairing], effects: Sequence[Effect]
) -> list[Decision]:
    """On each pairing's effect. `parts` counts the claim's, whether or not they were run."""
    voters, share = _voters(part, made), ERROR / len(CLAIMS)
    count = len(set(voters))
    needed, ways_out = _needed(part, count), sum(map(isfinite, part.expected))
    # Only one end of an interval can err, so each level leaves twice its share outside.
    return [
        Decision(
            part.expected,
            effect,
            1 - 2 * share / (count - needed + 1),
            1 - 2 * share / (parts * needed * voters.count(voter) * ways_out),
        )
        for voter, effect in zip(voters, effects, strict=True)
    ]


def combined(part: Part, made: Sequence[Pairing], values: Sequence[ArrayLike]) -> np.ndarray:
    """The lowest of the pairings' values that the part needs. Of their signs, it is the part's."""
    by_voter = defaultdict(list)
    for voter, value in zip(_voters(part, made), values, strict=True):
        by_voter[voter].append(np.asarray(value))
    ranked = np.sort([np.min(own, axis=0) for own in by_voter.values()], axis=0)
    return ranked[-_needed(part, len(ranked))]


def _voters(part: Part, made: Sequence[Pairing]) -> list[Hashable]:
    """What each pairing speaks for. That agrees with the claim only if all its pairings do."""
    return [(one.key.backbone, one.key.target * (part.across == "most settings")) for one in made]


def _needed(part: Part, voters: int) -> int:
    return {"every backbone": voters, "some backbone": 1}.get(part.across, voters // 2 + 1)
