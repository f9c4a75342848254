"""comparisons.csv: each seed group's mean and interval, and its gain over its control."""

from collections.abc import Iterable
from functools import cache

import pandas as pd

from pointtransfer.cells.transfer import Transfer
from pointtransfer.exhibits.divergence import OK
from pointtransfer.exhibits.intervals import Sample, interval
from pointtransfer.exhibits.rows import KEYS, data_kind, frame_of, names_of
from pointtransfer.exhibits.seed_groups import SeedGroup, controls_of, seed_groups_of

COLUMNS = [*KEYS, "mean", "sd", "low", "high", "control", "gain", "gain_low", "gain_high"]
COLUMNS += ["seeds", "seconds", "data", "status"]


def compare(cells: Iterable[Transfer]) -> pd.DataFrame:
    """A row for each seed group and metric, in percent and unrounded. A gap is None."""
    groups, rows = seed_groups_of(cells), []
    controls = controls_of(groups)

    @cache  # many groups share a control
    def sample_of(group: SeedGroup | None, metric: str) -> Sample | None:
        return group.sample(metric) if group and not group.diverged else None

    for group in groups:
        about = [len(group.cells), group.seconds, data_kind(group.first.generated)]
        about.append(status_beside(group, controls.get(group)))
        # In an incomplete run, either side may lack a seed that the other has.
        is_paired = group in controls and controls[group].seeds == group.seeds
        for metric in group.first.all_metrics:
            sample, control = sample_of(group, metric), sample_of(controls.get(group), metric)
            gain, _, *gain_ends = statistics(difference(sample, control) if is_paired else None)
            row = [*names_of(group.first).values(), metric, *statistics(sample)]
            rows.append([*row, control.mean if control else None, gain, *gain_ends, *about])
    return frame_of(rows, COLUMNS)


def status_beside(group: SeedGroup, control: SeedGroup | None) -> str:
    """Why the group has no mean, or else why it has no gain, or else `ok`."""
    of_control = f"control {control.divergence}" if control and control.diverged else OK
    return group.divergence or of_control


def difference(a: Sample | None, b: Sample | None) -> Sample | None:
    """A − B, paired, if there are both."""
    return a - b if a and b else None


def statistics(sample: Sample | None) -> tuple[float | None, ...]:
    """The mean, the standard deviation, and the interval's two ends, as far as it has them."""
    if not sample:
        return (None,) * 4
    return sample.mean, sample.spread, *(interval(sample)[1:] if sample.units > 1 else (None, None))
