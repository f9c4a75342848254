"""How often the intervals hold the truth, in simulated studies whose truth is known.

Usage: python benchmarks/interval_coverage.py > benchmarks/interval_coverage.csv
"""

import csv
import sys
from itertools import product

import numpy as np
from scipy.special import ndtr

from pointtransfer.exhibits import intervals

STUDIES = 1000
SEEDS = (1, 2, 3, 4, 5)
# In probits. At 85% accuracy, 0.04 is about one point between seeds and 0.2 about five.
SEED_SPREADS = (0.0, 0.04, 0.2)
SKILLS = {"accuracy": (1.0,), "accuracy near 100": (1.8,), "difference": (1.2, 0.9)}
COMMON, OWN, LUCK = 0.7, 0.1, 0.2  # shares of a shape's difficulty: for all, a method, a seed
CLASS_SHARES = np.array([20, 17, 28, 1, 2, 3, 4, 4, 3, 1, 8, 1, 8]) / 100
PRESENCE = np.array([1, 1, 1, 0.2, 0.4, 0.4, 0.9, 0.6, 0.6, 0.15, 0.6, 0.3, 1])


def shapes(rng, skills, seeds, count, spread, copies=1):
    """Whether each method and seed gets each shape right. Copies differ by luck alone."""
    hardness = COMMON**0.5 * rng.normal(size=count // copies)
    hardness = hardness + OWN**0.5 * rng.normal(size=(len(skills), 1, count // copies))
    luck = LUCK**0.5 * rng.normal(size=(len(skills), seeds, count))
    skill = np.reshape(skills, (-1, 1, 1)) + spread * rng.normal(size=(len(skills), seeds, 1))
    return skill > hardness.repeat(copies, -1) + luck


def true_accuracy(skills, spread):
    return 100 * ndtr(np.array(skills) / (1 + spread**2) ** 0.5)


def rooms(rng, skills, seeds, count, spread):
    """Confusion matrices of rooms of unequal size, most of which lack the rare classes."""
    classes = len(CLASS_SHARES)
    points = 1e5 * rng.lognormal(0, 0.6, (count, 1)) * rng.lognormal(0, 0.5, (count, classes))
    points *= CLASS_SHARES / PRESENCE * (rng.random((count, classes)) < PRESENCE)
    ease = 0.4 * np.log(CLASS_SHARES * classes) + 0.3 * rng.normal(size=(count, 1))
    ease = ease + 0.4 * rng.normal(size=(count, classes))
    ease = ease + 0.2 * rng.normal(size=(len(skills), 1, count, classes))
    ease = ease + 0.2 * rng.normal(size=(len(skills), seeds, count, classes))
    ease += np.reshape(skills, (-1, 1, 1, 1)) + spread * rng.normal(size=(len(skills), seeds, 1, 1))
    right = points * ndtr(ease)
    confusions = (points - right)[..., None] * CLASS_SHARES + right[..., None] * np.eye(classes)
    return confusions.round()


def true_miou(rng, skills, spread):
    """On many rooms, averaged over the seeds' effect by quadrature."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(3)
    shifted = np.add.outer(skills, spread * nodes).ravel()
    totals = sum(rooms(rng, shifted, 1, 1000, 0).sum(2, keepdims=True) for _ in range(20))
    scores = np.reshape([intervals.mean_iou(total).mean for total in totals], (len(skills), -1))
    return scores @ weights / weights.sum()


def contrast(arms):
    """The one score, or the first less the second."""
    return arms[0] if len(arms) == 1 else arms[0] - arms[1]


def coverage(draw, truth, studies=STUDIES):
    """In percent, with the median half-width. `draw` gives one study's samples."""
    _, low, high = np.array([intervals.interval(contrast(draw())) for _ in range(studies)]).T
    return 100 * np.mean((low <= truth) & (truth <= high)), np.median(high - low) / 2


def on_shapes(rng, skills, seeds, count, spread, copies=1, marked=False, studies=STUDIES):
    told = {"units": np.arange(count) // copies} if marked else {"copies": copies}

    def draw():
        arms = shapes(rng, skills, seeds, count, spread, copies)
        return [intervals.accuracy(right, **told) for right in arms]

    return coverage(draw, contrast(true_accuracy(skills, spread)), studies)


def on_rooms(rng, skills, seeds, count, spread, truth, studies=STUDIES):
    def draw():
        return [intervals.mean_iou(arm) for arm in rooms(rng, skills, seeds, count, spread)]

    return coverage(draw, contrast(truth), studies)


def best_is_kept(rng, cells, seeds, count, spread, studies=STUDIES):
    """How often a cell that is as good as any is not called worse than the winner."""
    kept = 0
    for _ in range(studies):
        arms = shapes(rng, [1.0] * cells, seeds, count, spread)
        first, best = (intervals.accuracy(arms[i]) for i in (0, arms.mean((1, 2)).argmax()))
        kept += not intervals.is_behind(first, best, cells - 1)
    return 100 * kept / studies, np.nan


def bootstrap(rng, skills, seeds, count, spread, studies=STUDIES):
    """The percentile bootstrap over seeds and shapes, which we do not use."""
    ends, truth = [], contrast(true_accuracy(skills, spread))
    for _ in range(studies):
        scores = contrast(100.0 * shapes(rng, skills, seeds, count, spread))
        by_seed, by_shape = (rng.integers(n, size=(200, n)) for n in (seeds, count))
        means = np.take_along_axis(scores.T[by_shape].mean(1), by_seed, 1).mean(1)
        ends.append(np.percentile(means, [2.5, 97.5]))
    low, high = np.transpose(ends)
    return 100 * np.mean((low <= truth) & (truth <= high)), np.median(high - low) / 2


def results(rng):
    for spread in SEED_SPREADS:
        pair = SKILLS["difference"]
        mious = true_miou(rng, pair, spread)
        for seeds in SEEDS:
            for (name, skills), count in product(SKILLS.items(), (20, 80, 2000)):
                yield name, count, seeds, spread, on_shapes(rng, skills, seeds, count, spread)
            for name, marked in (("marked copies", True), ("unmarked copies", False)):
                found = on_shapes(rng, pair, seeds, 400, spread, 5, marked)
                yield f"difference, {name}", 400, seeds, spread, found
            for (name, arms), count in product((("mIoU", 1), ("mIoU difference", 2)), (5, 20, 68)):
                found = on_rooms(rng, pair[:arms], seeds, count, spread, mious[:arms])
                yield name, count, seeds, spread, found
            for count in (40, 400):
                found = best_is_kept(rng, 20, seeds, count, spread)
                yield "best of 20 kept", count, seeds, spread, found
    for seeds in SEEDS:
        found = bootstrap(rng, pair, seeds, 400, SEED_SPREADS[-1])
        yield "difference, by bootstrap", 400, seeds, SEED_SPREADS[-1], found


if __name__ == "__main__":
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["case", "units", "seeds", "seed_spread", "coverage", "half_width"])
    for *case, found in results(np.random.default_rng(0)):
        table.writerow([*case, *np.round(found, 1)])
