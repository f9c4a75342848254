"""From a record for each seed to a sample for intervals. A task's spec names one of these."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pointtransfer.exhibits import intervals
from pointtransfer.exhibits.intervals import Sample

Records = Sequence[dict[str, Any]]


def of_predictions(records: Records, metric: str, copies: int = 1) -> Sample:
    """For records with a true and a predicted class for each unit."""
    if metric != "accuracy" or "predicted" not in records[0]:
        return of_scores(records, metric)
    right = np.array([np.equal(one["predicted"], one["labels"]) for one in records])
    return intervals.accuracy(right, records[0].get("units"), copies)


def of_confusions(records: Records, metric: str, copies: int = 1) -> Sample:
    """For records with a (classes, classes) confusion matrix for each unit."""
    if "confusions" not in records[0]:
        return of_scores(records, metric)
    score = {"miou": intervals.mean_iou, "accuracy": intervals.point_accuracy}[metric]
    return score(np.array([one["confusions"] for one in records]))


def of_scores(records: Records, metric: str, copies: int = 1) -> Sample:
    """For records with nothing but their score. They make one unit, and so no interval."""
    values = np.array([one["metrics"][metric] for one in records], float)
    return Sample(values, np.zeros((len(values), 1)))
