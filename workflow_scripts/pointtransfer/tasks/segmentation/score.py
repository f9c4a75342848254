"""The job that trains a network to label each point of a room, and scores it."""

import logging
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import nn

from pointtransfer.cells.data import Selection
from pointtransfer.cells.segmentation import Segmentation
from pointtransfer.core.errors import UserError
from pointtransfer.core.progress import with_progress
from pointtransfer.core.resources import Resources
from pointtransfer.data.preprocessing import preprocessing_of_scenes
from pointtransfer.data.rooms.prepared import Rooms
from pointtransfer.data.rooms.splits import split_by_area
from pointtransfer.models.weights import load_decoder
from pointtransfer.tasks.encoders import weights_of
from pointtransfer.tasks.model_files import save_network
from pointtransfer.tasks.segmentation.batches import Blocks, Voxels
from pointtransfer.tasks.segmentation.network import Segmenter, label_scene
from pointtransfer.training.job import TrainingJob
from pointtransfer.training.seeds import seed_for
from pointtransfer.training.statistics import calibrate

log = logging.getLogger(__name__)

WORST_ROOMS, SHOWN_POINTS = 3, 20_000  # whose predictions are kept, for pictures


def run(cell: Segmentation, resources: Resources) -> None:
    job, rooms = TrainingJob(cell, resources), Rooms.open(cell.fitted_on.prepared.folder)
    encoder, device, schedule = weights_of(cell.encoder), job.device, job.schedule
    seed_for(job.seed, "head")
    frozen, smoothing = cell.protocol_spec.frozen, schedule.label_smoothing
    task = Segmenter(encoder, len(rooms.classes), frozen, smoothing).to(device).eval()
    has_decoder = not cell.fresh_decoder and load_decoder(cell.encoder.weights, task.decoder)

    def feed(part: Selection) -> Blocks | Voxels:
        chosen, colour = _chosen(cell, rooms, part), cell.encoder.spec.takes_colour
        if cell.voxel:
            return Voxels(rooms, chosen, cell.voxel, encoder.voxel, schedule.batch_size, colour)
        return Blocks(rooms, chosen, schedule.points, schedule.batch_size)

    training, scored, test = feed(cell.fitted_on), feed(cell.scored_on), None
    examples = training.examples()
    if frozen and not has_decoder:
        calibrate(
            nn.ModuleList([encoder, task.decoder]) if cell.encoder.is_untrained else task.decoder,
            lambda positions: task.logits(training.load(examples, positions, device).points),
            len(examples),
            training.batch_size,
        )
    job.fit(task, examples, training.load)

    outcome = _outcome(task.eval(), scored, device, WORST_ROOMS if cell.reserved else 0)
    with suppress(UserError):  # there are no test rooms, which only the answer minds
        test = feed(cell.reserved) if cell.reserved else None
    if test:
        outcome["test"] = _outcome(task, test, device, WORST_ROOMS)
    log.debug("mIoU %.2f%% on %d rooms", outcome["metrics"]["miou"], len(scored.chosen))
    notes = preprocessing_of_scenes(cell.fitted_on, schedule.points, cell.voxel)
    notes |= {} if cell.encoder.spec.takes_colour else {"colours": "no"}
    save_network(cell, task, rooms.classes, notes)
    job.record(
        fitted_shapes=len(set(rooms.scenes[training.chosen])),
        points=schedule.points or None,
        dropped_rows=rooms.dropped_rows,
        pretrained_decoder=has_decoder,
        classes=rooms.classes,
        **outcome,
    )


def _outcome(
    task: Segmenter, feed: Blocks | Voxels, device: torch.device, pictures: int
) -> dict[str, Any]:
    """Each room's confusion matrix, with a row for each true class, and the worst rooms."""
    rooms, classes = feed.rooms, len(feed.rooms.classes)
    confusions: dict[str, np.ndarray] = {}
    previews: dict[str, dict[str, Any]] = {}
    for room in with_progress(feed.chosen, len(feed.chosen), "Scoring rooms"):
        predicted, _ = label_scene(task, feed, room, device)
        truth = rooms.labels[slice(*rooms.bounds[room])].astype(np.int64)
        counts = np.bincount((truth * classes + predicted)[truth < classes], minlength=classes**2)
        if counts.any():
            unit = str(rooms.scenes[room])  # a scene's tiles are not independent
            confusions[unit] = confusions.get(unit, 0) + counts.reshape(classes, classes)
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


def mean_iou(confusion: np.ndarray) -> float:
    """Of a (classes, classes) matrix. In percent, over the classes that occur or are predicted."""
    hits = confusion.diagonal()
    unions = confusion.sum(0) + confusion.sum(1) - hits
    return 100 * float((hits[unions > 0] / unions[unions > 0]).mean())


def _chosen(cell: Segmentation, rooms: Rooms, part: Selection) -> np.ndarray:
    splits = split_by_area(rooms.names, *cell.areas) if cell.areas else rooms.splits
    chosen = np.flatnonzero(np.isin(splits, part.splits))
    if not len(chosen):
        where = " when Area {} trains and Area {} tests".format(*cell.areas) if cell.areas else ""
        raise UserError(f"'{part.name}' has no {' or '.join(part.splits)} rooms{where}.")
    return chosen
