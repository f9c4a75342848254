"""comparisons.csv: each arm over its seeds, with its interval and its gain over its control."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from pointtransfer.cells.training import Transfer
from pointtransfer.exhibits.intervals import Sample, interval
from pointtransfer.exhibits.rows import data_kind, names_of
from pointtransfer.exhibits.seed_groups import SeedGroup, controls_of, seed_groups_of


class Comparison(NamedTuple):
    backbone: str
    strategy: str
    source: str
    target: str
    protocol: str
    variant: str
    metric: str
    mean: float
    sd: float | None
    low: float | None
    high: float | None
    control: float | None
    gain: float | None
    gain_low: float | None
    gain_high: float | None
    seeds: int
    seconds: float
    data: str


def compare(cells: Iterable[Transfer]) -> list[Comparison]:
    arms = seed_groups_of(cells)
    controls, sample_of = controls_of(arms), cache(SeedGroup.sample)  # many arms share a control
    return [
        _comparison(
            arm,
            metric,
            sample_of(arm, metric),
            sample_of(controls[arm], metric) if arm in controls else None,
        )
        for arm in arms
        for metric in arm.first.metrics
    ]


def _comparison(arm: SeedGroup, metric: str, sample: Sample, control: Sample | None) -> Comparison:
    cell, gain = arm.first, sample - control if control else None
    (low, high), (gain_low, gain_high) = ends(sample), ends(gain)
    return Comparison(
        **names_of(cell),
        metric=metric,
        mean=sample.mean,
        sd=sample.spread,
        low=low,
        high=high,
        control=mean_of(control),
        gain=mean_of(gain),
        gain_low=gain_low,
        gain_high=gain_high,
        seeds=len(arm.cells),
        seconds=arm.seconds,
        data=data_kind(cell.generated),
    )


def ends(sample: Sample | None) -> tuple[float | None, float | None]:
    if not sample or sample.units < 2:
        return None, None
    _, low, high = interval(sample)
    return low, high


def mean_of(sample: Sample | None) -> float | None:
    return sample.mean if sample else None
