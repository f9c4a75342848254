"""Intervals over the seeds and the test set, or over the seeds alone. See docs/statistics.md.

Every seed is scored on the same units, so seeds and units are crossed random effects. The
jackknife gives each unit's part in a score, whatever the metric.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import inf, log, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import fdtri, ndtri, stdtrit

LEVEL = 0.95


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Sample:
    """A score in percent, or a difference of scores, for each seed on one set of units."""

    values: np.ndarray  # (seeds,)
    influence: np.ndarray  # (seeds, units): what each unit adds, as if the score were their mean
    step: float = 0  # what one unit's being right or wrong is worth, where it is all or nothing
    copies: int = 1  # the most units that may stem from one original, where none is marked so
    least: float = 0  # that the score can be

    def __sub__(self, other: "Sample") -> "Sample":
        """Paired: both must list the same seeds and the same units, in the same order."""
        return _weighted([self, other], [1, -1], least=-100)

    @property
    def mean(self) -> float:
        return float(self.values.mean())

    @property
    def spread(self) -> float | None:
        """The standard deviation over seeds, if there are several."""
        return float(self.values.std(ddof=1)) if len(self.values) > 1 else None

    @property
    def units(self) -> int:
        return self.influence.shape[1]


def average(samples: Sequence[Sample]) -> Sample:
    """Of samples on the same seeds and units, such as one comparison on several backbones."""
    return _weighted(samples, [1 / len(samples)] * len(samples), min(s.least for s in samples))


def _weighted(samples: Sequence[Sample], weights: Sequence[float], least: float) -> Sample:
    if len({sample.influence.shape for sample in samples}) > 1:
        raise ValueError("paired samples need the same seeds and units")
    return Sample(
        np.tensordot(weights, [sample.values for sample in samples], 1),
        np.tensordot(weights, [sample.influence for sample in samples], 1),
        max(sample.step for sample in samples),
        max(sample.copies for sample in samples),
        least,
    )


def jackknife(
    tallies: np.ndarray,
    metric: Callable[[np.ndarray], np.ndarray],
    step: float = 0,
    copies: int = 1,
) -> Sample:
    """`tallies` is (seeds, units, ...). `metric` scores their sums, and keeps the leading axes."""
    totals, units = tallies.sum(1, keepdims=True), tallies.shape[1]
    without_each = metric(totals - tallies if units > 1 else totals)
    influence = (units - 1) * (without_each.mean(1, keepdims=True) - without_each)
    return Sample(metric(totals)[:, 0], influence, step, copies)


def accuracy(right: np.ndarray, units: np.ndarray | None = None, copies: int = 1) -> Sample:
    """`right` is (seeds, shapes). Shapes with one number in `units` count as one draw."""
    units = np.arange(right.shape[1]) if units is None else np.unique(units, return_inverse=True)[1]
    tallies = np.array([[np.bincount(units, row), np.bincount(units)] for row in right]).mT
    step = 100 / tallies.shape[1]
    return jackknife(tallies, lambda sums: 100 * sums[..., 0] / sums[..., 1], step, copies)


def class_mean(
    right: np.ndarray,
    labels: np.ndarray,
    units: np.ndarray | None = None,
    copies: int = 1,
    weights: np.ndarray | None = None,
) -> Sample:
    """The mean of the classes' accuracies. `right` is (seeds, shapes), and the rest as above.

    `weights` has for each shape how much its class counts. By default, all count alike.
    """
    labels = np.unique(labels, return_inverse=True)[1]
    units = np.arange(len(labels)) if units is None else np.unique(units, return_inverse=True)[1]
    sizes = np.bincount(labels)[labels]
    worth = (1 if weights is None else weights) / sizes
    worth = 100 * worth / worth.sum()
    recalls = np.array([np.bincount(labels, row)[labels] for row in right]) / sizes
    # What leaving each shape out would take from the score. The jackknife in this closed form
    # needs no tally for each shape and class.
    changes = worth * (right - recalls) * sizes / np.maximum(sizes - 1, 1)
    influence = units.max() * np.array([np.bincount(units, row) for row in changes])
    return Sample(right @ worth, influence, float(worth.max()), copies)


def with_episodes(of_shapes: Sample, accuracies: np.ndarray) -> Sample:
    """Adds the draw of episodes, whose (seeds, episodes) accuracies average to the same score."""
    parts = of_shapes.influence, accuracies - accuracies.mean(1, keepdims=True)
    units = sum(part.shape[1] for part in parts)
    # Scaled so that the variance of the mean of all units is the sum of the two variances.
    influence = np.hstack([part * units / part.shape[1] for part in parts])
    return replace(of_shapes, influence=influence)


def point_accuracy(confusions: np.ndarray) -> Sample:
    """`confusions` is (seeds, rooms, classes, classes)."""
    return jackknife(
        confusions, lambda sums: 100 * sums.trace(axis1=-2, axis2=-1) / sums.sum((-2, -1))
    )


def mean_iou(confusions: np.ndarray) -> Sample:
    """`confusions` is (seeds, rooms, classes, classes)."""

    def metric(sums: np.ndarray) -> np.ndarray:
        hits = sums.diagonal(axis1=-2, axis2=-1)
        unions = sums.sum(-1) + sums.sum(-2) - hits
        return 100 * (hits / np.maximum(unions, 1)).sum(-1) / (unions > 0).sum(-1)

    return jackknife(confusions, metric)


def interval(sample: Sample, level: float = LEVEL) -> Interval:
    """With one seed it covers the test set alone. With one unit it is the whole range."""
    margin = _margin(sample, level)
    low, high = max(sample.least, sample.mean - margin), min(100.0, sample.mean + margin)
    return Interval(sample.mean, low, high)


def over_seeds(values: np.ndarray, level: float = LEVEL) -> Interval:
    """Student's, for a measurement that has no units. One seed leaves it unbounded."""
    seeds, mean, margin = len(values), float(values.mean()), inf
    if seeds > 1:
        margin = float(stdtrit(seeds - 1, (1 + level) / 2) * values.std(ddof=1) / sqrt(seeds))
    return Interval(mean, mean - margin, mean + margin)


class SeedNoise(NamedTuple):
    """The variance between seeds, of a seed group and of the rest of its pool.

    Each has its degrees of freedom. Arrays have an entry for each simulated study.
    """

    own: float | np.ndarray
    own_freedom: int | np.ndarray
    rest: float | np.ndarray
    rest_freedom: int | np.ndarray

    def margin(self, level: float) -> np.ndarray:
        """The half-width for the group's mean. Fewer than two seeds leave it unbounded."""
        freedom = self.own_freedom + self.rest_freedom
        t = stdtrit(np.arange(np.max(freedom) + 1), (1 + level) / 2)
        squares = self.own * self.own_freedom + self.rest * self.rest_freedom
        # Only the group's own seeds show that it is noisier than the rest, so that takes their t.
        excess = np.maximum(self.own - self.rest, 0) * (self.rest_freedom > 0)
        square = (
            t[freedom] ** 2 * squares / np.maximum(freedom, 1) + t[self.own_freedom] ** 2 * excess
        )
        return np.where(self.own_freedom > 0, np.sqrt(square / (self.own_freedom + 1)), inf)


def seed_noise(values: np.ndarray, others: Sequence[np.ndarray] = (), step: float = 0) -> SeedNoise:
    """Of a seed group, pooled with `others`. Each is (..., seeds), with NaN where one diverged.

    `step` is what one test shape is worth. Seeds that tie by that rounding are not free of noise.
    """
    variances, freedoms = map(np.array, zip(*map(_variance, (values, *others)), strict=True))
    variances = np.maximum(variances, step**2 / 12)
    # One seed that collapsed would otherwise blur every comparison in its pool.
    each = np.arange(freedoms.max() + 1)
    is_outlier = variances > fdtri(each, each, 0.99)[freedoms] * np.median(variances, axis=0)
    kept = np.where(is_outlier, 0, freedoms)[1:]
    rest = (kept * variances[1:]).sum(0) / np.maximum(kept.sum(0), 1)
    return SeedNoise(variances[0], freedoms[0], rest, kept.sum(0))


def _variance(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Along the last axis, without the NaNs, and its degrees of freedom."""
    counts = np.isfinite(values).sum(-1)
    means = np.nansum(values, -1) / np.maximum(counts, 1)
    freedom = np.maximum(counts - 1, 0)
    return np.nansum((values - means[..., None]) ** 2, -1) / np.maximum(freedom, 1), freedom


def on_benchmark(difference: float, noises: Sequence[SeedNoise], level: float = LEVEL) -> Interval:
    """For the difference of two seed groups' means, with the test set held fixed."""
    margin = np.hypot(*(noise.margin(level) for noise in noises))
    return Interval(difference, difference - margin, difference + margin)


def is_behind(sample: Sample, best: Sample, rivals: int) -> bool:
    """Allows for `best` having been picked, on these very units, as the top of `rivals` + 1."""
    widening = max(1.0, ndtri(1 - (1 - LEVEL) / rivals) / ndtri((1 + LEVEL) / 2))
    lead = best - sample
    return bool(lead.mean > widening * _margin(lead, LEVEL))


def _margin(sample: Sample, level: float) -> float:
    seeds, units = sample.influence.shape
    if units < 2:
        return inf
    of_seeds, of_units = 0.0, sample.influence.mean(0).var(ddof=1) / units
    if seeds > 1:
        of_seeds = sample.values.var(ddof=1) / seeds
        # Seeds that disagree on a unit show in both variances, and must count once.
        in_both = sample.influence.var(0, ddof=1).sum() / (seeds * units * (units - 1))
        of_units = max(0.0, of_units - in_both)
    # A kind of unit can be this common and still not be drawn: at 95%, the rule of three.
    unseen = -log(1 - level) * sample.step * sample.copies
    originals = max(2, units / sample.copies)
    # Each variance takes its own t. A pooled one, or a bootstrap, under-covers with few seeds.
    t_seeds, t_units = stdtrit([max(1, seeds - 1), originals - 1], (1 + level) / 2)
    return sqrt(t_seeds**2 * of_seeds + t_units**2 * sample.copies * of_units + unseen**2)
