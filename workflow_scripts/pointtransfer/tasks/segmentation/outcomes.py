"""Scoring a model's classes against those of the scenes."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from pointtransfer.cells.data import Selection
from pointtransfer.core.errors import UserError
from pointtransfer.core.progress import with_progress
from pointtransfer.data.rooms.prepared import Scenes
from pointtransfer.data.rooms.splits import split_by_area

log = logging.getLogger(__name__)

WORST_ROOMS, SHOWN_POINTS = 3, 20_000  # whose predictions are kept, for pictures


def outcomes_of(
    label: Callable[[int], np.ndarray],
    rooms: Scenes,
    scored: np.ndarray,
    reserved: Selection | None,
    areas: tuple[int, int] | None = None,
) -> dict[str, Any]:
    """On the `scored` tiles, and under "test" on the `reserved` ones, if there are any."""
    outcome, test = _outcome(label, rooms, scored, WORST_ROOMS if reserved else 0), None
    with suppress(UserError):  # there are no test rooms, which only the answer minds
        test = tiles_in(rooms, reserved, areas) if reserved else None
    # Only validation's is shown as it comes, since a test score must sway no choice.
    level = logging.INFO if reserved else logging.DEBUG
    log.log(level, "mIoU %.1f%% on %d scenes", outcome["metrics"]["miou"], outcome["scored_shapes"])
    return outcome | ({} if test is None else {"test": _outcome(label, rooms, test, WORST_ROOMS)})


def _outcome(
    label: Callable[[int], np.ndarray], rooms: Scenes, chosen: np.ndarray, pictures: int
) -> dict[str, Any]:
    """Each scene's confusion matrix, and the worst scenes. `label` gives a tile's uint8 classes."""
    confusions: dict[str, np.ndarray] = {}
    previews: dict[str, dict[str, Any]] = {}
    for room in with_progress(chosen, len(chosen), "Scoring scenes"):
        predicted = label(room)
        truth = rooms.labels[slice(*rooms.bounds[room])]
        if (counts := confusion_of(truth, predicted, len(rooms.classes))).any():
            # Neither a scene's tiles nor the scans of one room are independent.
            unit = rooms.groups.get(scene := str(rooms.scenes[room]), scene)
            confusions[unit] = confusions.get(unit, 0) + counts
            every = -(-len(predicted) // SHOWN_POINTS)
            shown = predicted[::every].tobytes().hex()
            previews.setdefault(unit, {"room": int(room), "every": every, "predicted": shown})
    ids, each = list(confusions), np.array(list(confusions.values()))
    worst = np.argsort([one.trace() / one.sum() for one in each], kind="stable")[:pictures]
    total = each.sum(0)
    return {
        "metrics": {"miou": mean_iou(total), "accuracy": 100 * total.trace() / total.sum()},
        "scored_shapes": len(ids),
        "confusion": total.tolist(),
        "ids": ids,
        "confusions": each.tolist(),
        "worst": worst.tolist(),
        "glimpses": [previews[ids[place]] for place in worst],
    }


def confusion_of(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """(classes, classes), with a row for each true class. Unlabelled points do not count."""
    pairs = (truth.astype(np.int64) * classes + predicted)[truth < classes]
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


def mean_iou(confusion: np.ndarray) -> float:
    """Of a (classes, classes) matrix. In percent, over the classes that occur or are predicted."""
    hits = confusion.diagonal()
    unions = confusion.sum(0) + confusion.sum(1) - hits
    return 100 * float((hits[unions > 0] / unions[unions > 0]).mean())


def tiles_in(rooms: Scenes, part: Selection, areas: tuple[int, int] | None = None) -> np.ndarray:
    """Those of its splits. `areas` are one of S3DIS's to train on and one to test on."""
    splits = split_by_area(rooms.names, *areas) if areas else rooms.splits
    chosen = np.flatnonzero(np.isin(splits, part.splits))
    if not len(chosen):
        where = " when Area {} trains and Area {} tests".format(*areas) if areas else ""
        raise UserError(f"'{part.name}' has no {' or '.join(part.splits)} rooms{where}.")
    return chosen


def class_sizes(rooms: Scenes, chosen: np.ndarray) -> np.ndarray:
    """(classes,): the labelled points of each in these tiles."""
    classes = len(rooms.classes)
    labels = (rooms.labels[start:end] for start, end in rooms.bounds[chosen])
    return np.sum([np.bincount(own, minlength=classes)[:classes] for own in labels], 0)
