"""KITTI's average precision at 40 recall steps, with every rule of its evaluator.

The evaluator takes at most one step a true box and leaves the first step out. So with n <= 40 true
boxes of a class and difficulty, even perfect detections score only (n - 1) / 40.
"""

from collections.abc import Iterable, Sequence
from statistics import fmean

import numpy as np

from pointtransfer.data.detection.kitti import CLASSES, DIFFICULTIES
from pointtransfer.data.detection.prepared import Frame
from pointtransfer.ops.boxes import bev_iou, iou_3d
from pointtransfer.tasks.detection.found import Found
from pointtransfer.tasks.detection.matching import Pairs, envelope, labels_and_scores, overlapping

LEAST_IOUS = {"Car": 0.7, "Pedestrian": 0.5, "Cyclist": 0.5}
LOOKALIKES = {"Car": "Van", "Pedestrian": "Person_sitting"}
VIEWS = {"3d": iou_3d, "bev": bev_iou}
STEPS = 40


def kitti_ap(
    found: Sequence[Found], frames: Iterable[Frame], classes: Sequence[str]
) -> dict[str, float]:
    """In percent: `ap3d/<class>/<difficulty>` wherever there is a true box, the mean `map3d` over
    the classes at moderate, and the same for `bev`. Boxes are in the lidar's frame."""
    if tuple(classes) != CLASSES[: len(classes)]:
        raise ValueError(f"KITTI's labels stand for {CLASSES}, not {tuple(classes)}")
    truth = [(frame.camera, frame.boxes, frame.labels, frame.visibility) for frame in frames]
    labels, scores = labels_and_scores(found, len(truth))
    cameras, true_boxes, true_labels, visibility = zip(*truth, strict=True)
    if None in cameras:
        raise ValueError("KITTI's AP needs each frame's camera")
    seen = list(zip(cameras, true_boxes, found, strict=True))
    true_upright = [camera.upright(boxes) for camera, boxes, _ in seen]
    found_upright = [camera.upright(one.boxes) for camera, _, one in seen]
    found_pixels = np.concatenate([camera.heights(one.boxes) for camera, _, one in seen])
    names = np.array(CLASSES)[np.concatenate(true_labels)]
    visible = np.concatenate(visibility)

    metrics = {}
    for view, iou in VIEWS.items():
        pairs = overlapping(true_upright, found_upright, iou, min(LEAST_IOUS.values()))
        for label, name in enumerate(classes[: len(LEAST_IOUS)]):
            alike = np.isin(names, [name, LOOKALIKES.get(name, name)])
            close = pairs.where(alike[pairs.true] & (pairs.iou > LEAST_IOUS[name]))
            for level, limit in DIFFICULTIES.items():
                wanted = (names == name) & limit.admits(visible)
                if wanted.any():
                    small = found_pixels < limit.pixels
                    counted = (labels == label) & ~small
                    metrics[f"ap{view}/{name}/{level}"] = _ap(close, wanted, counted, small, scores)
        keys = metrics.keys() & {f"ap{view}/{name}/moderate" for name in classes}
        if keys:
            metrics[f"map{view}"] = fmean(metrics[key] for key in keys)
    return metrics


def _ap(
    pairs: Pairs, wanted: np.ndarray, counted: np.ndarray, small: np.ndarray, scores: np.ndarray
) -> float:
    """True boxes choose in the order of their file. One that is not `wanted` takes a detection
    like any other, which is then neither right nor wrong."""
    # First each takes its best-scored detection. A small one of any class can stand in the way.
    first = pairs.where((counted | small)[pairs.found])
    first = first.sorted_by(first.true, -scores[first.found]).claimed()
    right = first.found[wanted[first.true] & counted[first.found]]

    # Then, of those that reach a step's score, its closest. Small ones can no longer compete.
    pairs = pairs.where(counted[pairs.found])
    pairs = pairs.sorted_by(pairs.true, -pairs.iou)
    precisions, counted_scores = np.zeros(STEPS + 1), scores[counted]
    for step, least in enumerate(_step_scores(scores[right], int(wanted.sum()))):
        hits = wanted[pairs.where(scores[pairs.found] >= least).claimed().true]
        judged = np.count_nonzero(counted_scores >= least) - np.count_nonzero(~hits)
        precisions[step] = hits.sum() / max(judged, 1)
    return float(100 * envelope(precisions)[1:].mean())


def _step_scores(scores: np.ndarray, true: int) -> list[float]:
    """For each step, the unused score whose recall is nearest; and always the lowest."""
    chosen, recall = [], 0.0
    for rank, score in enumerate(np.sort(scores)[::-1].tolist(), 1):
        if rank == len(scores) or (rank + 1) / true - recall >= recall - rank / true:
            chosen.append(score)
            recall += 1 / STEPS  # summed, so that ties round as the evaluator's do
    return chosen
