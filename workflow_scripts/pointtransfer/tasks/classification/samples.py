"""From each seed's record of a classification to a sample for intervals."""

import numpy as np

from pointtransfer.cells.transfer import CLASS_MEAN, LEVELS
from pointtransfer.exhibits import intervals
from pointtransfer.exhibits.intervals import Sample
from pointtransfer.tasks.samples import Records, of_predictions


def of_records(records: Records, metric: str, copies: int = 1) -> Sample:
    """For any of its protocols."""
    first = records[0]
    if "episodes" in first:
        return _of_episodes(records, metric, copies)
    if "levels_right" in first:
        shares = np.array([_share_of_levels(one["levels_right"], metric) for one in records])
        return intervals.accuracy(shares, first.get("units"), copies)
    if metric == CLASS_MEAN:
        right = np.array([np.equal(one["predicted"], one["labels"]) for one in records])
        return intervals.class_mean(right, np.array(first["labels"]), first.get("units"), copies)
    return of_predictions(records, metric, copies)


def _share_of_levels(digits: dict[str, str], metric: str) -> np.ndarray:
    """At which each shape is right. Plain accuracy is the mean over the corruptions."""
    chosen = digits.values() if metric == "accuracy" else [digits[metric]]
    return np.mean([list(map(int, one)) for one in chosen], 0) / len(LEVELS)


def _of_episodes(records: Records, metric: str, copies: int) -> Sample:
    first, tallies = records[0], [one["episodes"][metric] for one in records]
    asked = np.array(tallies[0]["asked"])
    right = np.array([one["right"] for one in tallies]) / np.maximum(asked, 1)
    labels, units = np.array(first["labels"]), first.get("units")
    of_shapes = intervals.class_mean(right, labels, units, copies, weights=asked)
    return intervals.with_episodes(of_shapes, np.array([one["accuracies"] for one in tallies]))
