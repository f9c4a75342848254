"""Each claim's published comparisons, and what its rule makes of the values that are printed."""

import functools
from dataclasses import replace
from statistics import fmean

from pointtransfer.exhibits.claims.decisions import combined, slack
from pointtransfer.exhibits.claims.effects import bar, metric_of
from pointtransfer.exhibits.paper_setting import paper_cells
from pointtransfer.exhibits.published import Printed, printed_for
from pointtransfer.studies.claims import Claim, Part
from pointtransfer.studies.evidence import Pairing, by_key, pairings

HOLDS, HOLDS_IN_PART = "holds", "holds as far as printed"
FAILS, NOT_PRINTED = "does not hold", "not printed"


@functools.cache
def published_pairings(claim: Claim, part: Part) -> list[Pairing]:
    return pairings(part, by_key(cell for name in claim.exhibits for cell in paper_cells(name)))


def printed_effect(part: Part, paper: Pairing) -> Printed | None:
    """The difference of two printed scores. The studies' plots have no printed values."""
    means = []
    for side in (paper.chosen, paper.rivals):
        found = [one for seeds in side if (one := printed_for(seeds[0], metric_of(paper)))]
        if len(found) < len(side):
            return None
        means.append(fmean(one.value for one in found))
    share, offset = bar(part, paper)
    return replace(found[0], value=means[0] - share * means[1] - offset)


def printed_effects(claim: Claim, part: Part) -> dict[Pairing, float]:
    made = published_pairings(claim, part)
    return {one: printed.value for one in made if (printed := printed_effect(part, one))}


def printed_slack(claim: Claim, part: Part) -> float | None:
    """By how much the printed values, taken as exact, bear the part out. None if there are none."""
    if not (effects := printed_effects(claim, part)):
        return None
    slacks = [slack(part.expected, effect) for effect in effects.values()]
    return float(combined(part, list(effects), slacks))


def printed_verdict(claim: Claim, *parts: Part) -> str:
    """On these parts of the claim, or on all of it."""
    parts = parts or claim.parts
    slacks = [one for part in parts if (one := printed_slack(claim, part)) is not None]
    if not slacks:
        return NOT_PRINTED
    if min(slacks) <= 0:
        return FAILS
    is_whole = all([*printed_effects(claim, p)] == published_pairings(claim, p) for p in parts)
    return HOLDS if is_whole else HOLDS_IN_PART
