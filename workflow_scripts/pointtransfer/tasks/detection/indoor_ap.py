"""SUN RGB-D's average precision, as VoteNet scores it."""

from collections.abc import Iterable, Sequence
from statistics import fmean

import numpy as np

from pointtransfer.data.detection.prepared import Frame
from pointtransfer.tasks.detection.found import Found
from pointtransfer.tasks.detection.matching import Ranking, envelope

LEAST_IOUS = {"25": 0.25, "50": 0.5}


def indoor_ap(
    found: Sequence[Found], frames: Iterable[Frame], classes: Sequence[str]
) -> dict[str, float]:
    """In percent: `ap25/<class>` for each class that has a true box, their mean `map25`, and the
    same at 50. Of equal scores, the earlier frame's or the earlier detection's comes first."""
    ranking = Ranking(found, frames, min(LEAST_IOUS.values()))
    order = np.argsort(-ranking.scores, kind="stable")
    labels = ranking.labels[order]
    metrics: dict[str, float] = {}
    for level, least_iou in LEAST_IOUS.items():
        correct = ranking.correct(least_iou)[order]
        by_class = {
            f"ap{level}/{name}": _area(correct[labels == label], true)
            for label, name in enumerate(classes)
            if (true := int(np.sum(ranking.true_labels == label)))
        }
        if by_class:
            metrics |= {f"map{level}": fmean(by_class.values()), **by_class}
    return metrics


def _area(correct: np.ndarray, true: int) -> float:
    """Under the precision envelope. Each correct detection raises the recall by 1 / `true`."""
    places = np.flatnonzero(correct) + 1
    return float(100 * envelope(np.arange(1, len(places) + 1) / places).sum() / true)
