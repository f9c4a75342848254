"""From each seed's IoU of each shape to a sample for intervals."""

from dataclasses import replace

import numpy as np

from pointtransfer.exhibits import intervals
from pointtransfer.exhibits.intervals import Sample
from pointtransfer.tasks.parts.spec import CLASS_MIOU
from pointtransfer.tasks.samples import Records


def of_ious(records: Records, metric: str, copies: int = 1) -> Sample:
    """They average as accuracies do, but an IoU is not all or nothing, so it has no `step`."""
    ious, first = np.array([one["ious"] for one in records]), records[0]
    if metric == CLASS_MIOU:
        sample = intervals.class_mean(ious, np.array(first["labels"]), first.get("units"), copies)
    else:
        sample = intervals.accuracy(ious, first.get("units"), copies)
    return replace(sample, step=0)
