"""How often the claims' rule decides, and how often it errs, in studies whose truth is known.

Usage: python benchmarks/claim_errors.py > benchmarks/claim_errors.csv

The comparisons, and the pools of seed groups, are those of all the published exhibits.
"""

import csv
import functools
import sys
from itertools import product

import numpy as np
from interval_coverage import shapes
from scipy.special import ndtri

from pointtransfer.exhibits import intervals
from pointtransfer.exhibits.claims.decisions import CONTRADICTED, SUPPORTED, combined, decide
from pointtransfer.exhibits.claims.effects import bar, benchmark_effect
from pointtransfer.exhibits.claims.power import SCORE_SPREAD, power
from pointtransfer.exhibits.claims.printed import printed_effects
from pointtransfer.exhibits.claims.verdicts import preferred_pairings
from pointtransfer.exhibits.paper_setting import paper_cells
from pointtransfer.studies.claims import CLAIMS
from pointtransfer.studies.evidence import by_key

STUDIES = 10_000
SHAPES, ACCURACY = 2468, 0.9  # ModelNet40's test split
# The reference run's spread is on 908 test shapes. If it all came from single shapes, it would
# shrink with their number.
SPREADS = SCORE_SPREAD, round(SCORE_SPREAD * (908 / SHAPES) ** 0.5, 2)
CHEAP, OTHERS_SEEDS = ("pointnet", "dgcnn"), 3
NOISIER = {"one twice as noisy": 2, "one thrice as noisy": 3}
NOISES = ("equal", "unequal", *NOISIER, "correlated", "diverging", "collapsing")
FAR = 1000  # an effect that is never in doubt

FOUND = by_key(cell for claim in CLAIMS for name in claim.exhibits for cell in paper_cells(name))
KEY_OF = {id(cell): key for key, seeds in FOUND.items() for cell in seeds.values()}
MADE = {part: preferred_pairings(claim, part, FOUND) for claim in CLAIMS for part in claim.parts}
BEATS = CLAIMS[10]  # its one part is the plainest test: A beats B


def seeds_of(rng, noise, spread, seeds, noisy=(), studies=STUDIES):
    """Gives a side's scores about its true mean: (studies, seeds), NaN where one diverged."""

    @functools.cache
    def shared(backbone):
        return rng.normal(size=(studies, seeds(backbone)))

    @functools.cache
    def group(key):
        values = rng.normal(size=shared(key.backbone).shape)
        if noise == "unequal":  # a third of the pairs of groups differ by a factor of 1.6 or more
            values *= rng.lognormal(-(0.35**2), 0.35, (studies, 1))
        elif noise in NOISIER and key in noisy:
            values *= NOISIER[noise]
        elif noise == "correlated":  # as by sharing their initial weights
            values = (values + shared(key.backbone)) / 2**0.5
        elif noise == "diverging":
            values[rng.random(values.shape) < 0.01] = np.nan
        elif noise == "collapsing" or (noise == "one collapsing" and key in noisy):
            values -= 10 / spread * ((rng.random(values.shape) < 0.02) - 0.02)
        return spread * values

    return lambda side: np.mean([group(KEY_OF[id(cells[0])]) for cells in side], axis=0)


def signs(claim, truths, values):
    """The claim's verdict in each study. `truths` has each pairing's true effect, by part."""

    def shifted(effect, shift):
        return lambda level: intervals.Interval(*np.add(effect(level), shift))

    of_parts, has_diverged = [], False
    for part, effects in truths.items():
        made, simulated, caps = list(effects), [], []
        for one, truth in effects.items():
            simulated.append(
                shifted(benchmark_effect(part, one, values), truth + bar(part, one)[1])
            )
            caps.append(np.isnan(values(one.chosen) - values(one.rivals)).any(-1))
        decided = decide(part, len(claim.parts), made, simulated)
        of_parts.append(combined(part, made, [one.sign for one in decided]))
        has_diverged |= np.any(caps, axis=0)
    return np.minimum(np.min(of_parts, axis=0), 1 - has_diverged)


def one_comparison(rng, backbone, truth, noise, spread, seeds, studies=STUDIES):
    """Of supervised fine-tuning on ModelNet40, with normals against without."""
    made = (one for part in CLAIMS[5].parts[2:] for one in MADE[part])
    (one,) = (one for one in made if (one.key.backbone, one.key.target) == (backbone, "modelnet40"))
    values = seeds_of(rng, noise, spread, lambda _: seeds, [one.key], studies)
    return signs(BEATS, {BEATS.parts[0]: {one: truth}}, values)


def most_misleading(claim, wrong):
    """True effects that only just make this verdict wrong, and the pairings that are in doubt."""
    truths, doubted = {}, []
    for part in claim.parts:
        least, most = part.expected
        edge, inward = (least, 1) if np.isfinite(least) else (most, -1)
        far = edge + inward * (min(FAR, (most - least) / 2) if wrong == SUPPORTED else -FAR)
        # Every pairing that can point to the wrong verdict, and still leave it wrong, does so.
        exact, may_hold = (
            dict.fromkeys(MADE[part], 0),
            wrong == SUPPORTED and part != claim.parts[-1],
        )
        for one in exact:
            if may_hold or not combined(part, MADE[part], [*(exact | {one: wrong}).values()]):
                exact[one] = wrong
        truths[part] = {one: far if sign else edge for one, sign in exact.items()}
        doubted += [one for one, sign in exact.items() if not sign]
    return truths, doubted


def any_wrong(rng, wrong, noise, seeds, studies=STUDIES):
    """Whether any of the twelve claims gets this verdict, when it is wrong for each of them."""
    erred = np.zeros(studies, bool)
    for claim in CLAIMS:  # drawn apart, which makes an error somewhere likelier
        truths, doubted = most_misleading(claim, wrong)
        noisy = [KEY_OF[id(cells[0])] for one in doubted for cells in one.chosen]
        values = seeds_of(
            rng,
            noise,
            SCORE_SPREAD,
            lambda b: seeds if b in CHEAP else OTHERS_SEEDS,
            noisy,
            studies,
        )
        erred |= signs(claim, truths, values) == wrong
    return wrong * erred


def on_new_data(rng, truth, seeds, studies=500):
    """One comparison under the first rule, shape by shape. Seeds differ by about half a point."""
    (part,), skills = BEATS.parts, ndtri(ACCURACY + np.array([truth, -truth]) / 200)

    def sign():
        first, second = map(intervals.accuracy, shapes(rng, skills, seeds, SHAPES, 0.01))
        effect = functools.partial(intervals.interval, first - second)
        return decide(part, 1, MADE[part][:1], [effect])[0].sign

    return np.array([sign() for _ in range(studies)])


def results(rng):
    def shares(found):
        return [round(100 * np.mean(found == sign), 2) for sign in (SUPPORTED, CONTRADICTED)]

    for case in product(CHEAP, [1], NOISES, SPREADS, (3, 4, 5, 6, 8, 10)):
        yield "one comparison", *case, *shares(one_comparison(rng, *case))
    for case in product(CHEAP, [0], ["one collapsing"], SPREADS[:1], (6, 8)):
        yield "one comparison", *case, *shares(one_comparison(rng, *case))
    for wrong, noise, seeds in product((SUPPORTED, CONTRADICTED), NOISES, (3, 6, 8)):
        truth = "just false" if wrong == SUPPORTED else "just true"
        found = any_wrong(rng, wrong, noise, seeds)
        yield "any of twelve claims", "", truth, noise, SCORE_SPREAD, seeds, *shares(found)
    for claim, seeds in product(CLAIMS, (6, 8, 30)):
        if truths := {p: effects for p in claim.parts if (effects := printed_effects(claim, p))}:
            share = round(100 * power(claim, truths, seeds), 2)
            yield f"claim {claim.number}", "", "as printed", "equal", SCORE_SPREAD, seeds, share, ""
    for truth, seeds in product((0, 0.4, 1), (6, 8, 30)):
        found = on_new_data(rng, truth, seeds)
        yield "one comparison, on new data", "", truth, "equal", "", seeds, *shares(found)


if __name__ == "__main__":
    table = csv.writer(sys.stdout, lineterminator="\n")
    about = "case", "backbone", "true_effect", "noise", "seed_spread", "seeds"
    table.writerow([*about, "supported", "contradicted"])
    table.writerows(results(np.random.default_rng(0)))
