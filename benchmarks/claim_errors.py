"""How often each rule gives each verdict, in simulated studies whose truth is known.

Usage: python benchmarks/claim_errors.py > benchmarks/claim_errors.csv
"""

import csv
import functools
import sys
from collections import Counter
from itertools import product

import numpy as np
from interval_coverage import shapes
from scipy.special import ndtri

from pointtransfer.exhibits import intervals
from pointtransfer.exhibits.claims import decisions
from pointtransfer.studies.claims import CLAIMS, MARGIN

STUDIES = 1000
SHAPES, ACCURACY = 908, 0.9  # as many as ModelNet10's test split
SEED_SPREAD = 0.03  # in probits: about half a point between seeds
LOG_SPREAD = 0.1  # of a gradient norm between seeds


def scores(rng, seeds, gap):
    skills = ndtri(ACCURACY + np.array([gap, -gap]) / 200) * (1 + SEED_SPREAD**2) ** 0.5
    first, second = map(intervals.accuracy, shapes(rng, skills, seeds, SHAPES, SEED_SPREAD))
    return functools.partial(intervals.interval, first - second)


def gradients(rng, seeds, ratio):
    logs = np.log(ratio) + np.subtract(*rng.normal(0, LOG_SPREAD, (2, seeds)))
    return functools.partial(intervals.over_seeds, logs)


# The claim and part whose rule it is, what is drawn, and each backbone's true effect. The first
# truth of each rule, and any with a large effect beside none, is where it errs most readily.
CASES = {
    "beats, one backbone": (11, 0, scores, [[0], [1], [3], [8], [-8]]),
    "beats, most of two": (1, 0, scores, [[0, 15], [0, -15], [1, 1], [8, 8]]),
    "beats, most of five": (1, 0, scores, [[0, 0, 0, 15, 15], [0, 0, 0, -15, -15], [8] * 5]),
    "beats, any of five": (12, 0, scores, [[0] * 5]),
    "matches or beats": (2, 0, scores, [[-MARGIN], [0], [8]]),
    "matches": (10, 0, scores, [[MARGIN], [0], [8]]),
    "smaller gradients": (5, 0, gradients, [[1], [0.8], [0.25]]),
}


def verdicts(rng, number, place, draw, truths, seeds, studies=STUDIES):
    """How many studies give each sign."""
    parts, signs = CLAIMS[number - 1].parts, Counter()
    backbones = list(map(str, range(len(truths))))
    for _ in range(studies):
        effects = [
            (name, draw(rng, seeds, true)) for name, true in zip(backbones, truths, strict=True)
        ]
        decided = decisions.decide(parts[place], len(parts), effects)
        signs[decisions.deciding(parts[place], backbones, decided).sign] += 1
    return signs


if __name__ == "__main__":
    rng, table = np.random.default_rng(0), csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["rule", "true_effects", "seeds", "supported", "contradicted"])
    for rule, (*test, every_truth) in CASES.items():
        for truths, seeds in product(every_truth, (2, 3, 5, 10)):
            signs = verdicts(rng, *test, truths, seeds)
            shares = (100 * signs[sign] / STUDIES for sign in (1, -1))
            table.writerow([rule, " ".join(f"{true:g}" for true in truths), seeds, *shares])
