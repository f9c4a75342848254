"""How many true boxes a detector finds again, and how many of its own are right."""

import numpy as np

from pointtransfer.tasks.detection.matching import Ranking


def recall_and_precision(found, frames, thresholds, least_score):
    """In percent, over all classes, of the detections that score at least `least_score`.

    `thresholds[label]` is the 3D IoU to exceed, and later labels are left out. No box is excused
    for being hard to see. With nothing to count, a figure is 0.
    """
    ranking = Ranking(found, frames, min(thresholds))
    counted = (ranking.scores >= least_score) & (ranking.labels < len(thresholds))
    correct = sum(
        int(np.sum(ranking.correct(threshold) & counted & (ranking.labels == label)))
        for label, threshold in enumerate(thresholds)
    )
    true = int(np.sum(ranking.true_labels < len(thresholds)))
    return 100 * correct / max(true, 1), 100 * correct / max(int(counted.sum()), 1)
