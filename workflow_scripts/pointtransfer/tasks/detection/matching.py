"""Pairing detections with true boxes, which every detection metric starts from."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from pointtransfer.core.compiling import compiled
from pointtransfer.data.detection.prepared import Frame
from pointtransfer.ops.boxes import iou_3d
from pointtransfer.tasks.detection.found import Found


class Pairs(NamedTuple):
    """True boxes and detections that overlap. Both are numbered on from frame to frame."""

    true: np.ndarray
    found: np.ndarray
    iou: np.ndarray

    def where(self, chosen: np.ndarray) -> "Pairs":
        return Pairs(self.true[chosen], self.found[chosen], self.iou[chosen])

    def sorted_by(self, *keys: np.ndarray) -> "Pairs":
        """Equals keep their order."""
        return self.where(np.lexsort(keys[::-1]))

    def claimed(self) -> "Pairs":
        """Each pair in turn, unless an earlier one took its true box or its detection."""
        return self.where(_first_come(self.true, self.found))


def overlapping(
    true: Iterable[np.ndarray],
    found: Iterable[np.ndarray],
    iou: Callable[[np.ndarray, np.ndarray], np.ndarray],
    least: float,
) -> Pairs:
    """From each frame's boxes, the pairs above `least`: by true box, then by detection."""
    parts = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
    true_before = found_before = 0
    for true_boxes, found_boxes in zip(true, found, strict=True):
        ious = iou(true_boxes, found_boxes)
        rows, columns = np.nonzero(ious > least)
        parts.append((rows + true_before, columns + found_before, ious[rows, columns]))
        true_before, found_before = true_before + len(true_boxes), found_before + len(found_boxes)
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def labels_and_scores(found: Sequence[Found], frames: int) -> tuple[np.ndarray, np.ndarray]:
    """Of every detection, frame after frame."""
    if not frames or len(found) != frames:
        raise ValueError(f"cannot score the detections of {len(found)} frames on {frames} frames")
    for number, one in enumerate(found):
        if not one.labels.shape == one.scores.shape == (len(one.boxes),):
            raise ValueError(f"frame {number} does not have one label and one score a detection")
    scores = np.concatenate([one.scores for one in found], dtype=np.float64)
    if np.isnan(scores).any():
        raise ValueError("a detection's score is not a number")
    return np.concatenate([one.labels for one in found]).astype(np.int64), scores


class Ranking:
    """PASCAL VOC's rule, in 3D. A detection aims at the true box of its class that it overlaps
    most, and is correct if it overlaps enough and no better-scored detection has done the same."""

    def __init__(self, found: Sequence[Found], frames: Iterable[Frame], least_iou: float) -> None:
        truth = [(frame.boxes, frame.labels) for frame in frames]  # and not all of their points
        self.labels, self.scores = labels_and_scores(found, len(truth))
        true_boxes, true_labels = zip(*truth, strict=True)
        self.true_labels = np.concatenate(true_labels)
        pairs = overlapping(true_boxes, (one.boxes for one in found), iou_3d, least_iou)
        pairs = pairs.where(self.true_labels[pairs.true] == self.labels[pairs.found])
        pairs = pairs.sorted_by(-pairs.iou)
        aims = pairs.where(np.unique(pairs.found, return_index=True)[1])
        self._aims = aims.sorted_by(-self.scores[aims.found])

    def correct(self, least_iou: float) -> np.ndarray:
        """One flag a detection. The IoU is at least the one that the ranking was made with."""
        correct = np.zeros(len(self.labels), bool)
        correct[self._aims.where(self._aims.iou > least_iou).claimed().found] = True
        return correct


def envelope(precisions: np.ndarray) -> np.ndarray:
    """Each precision becomes the best at that recall or a higher one."""
    return np.maximum.accumulate(precisions[::-1])[::-1]


@compiled
def _first_come(true: np.ndarray, found: np.ndarray) -> np.ndarray:
    granted = np.zeros(len(true), np.bool_)
    if len(true):
        true_free, found_free = np.full(true.max() + 1, True), np.full(found.max() + 1, True)
        for pair in range(len(true)):
            if true_free[true[pair]] and found_free[found[pair]]:
                granted[pair] = True
                true_free[true[pair]] = found_free[found[pair]] = False
    return granted
