"""The job that trains a network to label each point of a room, and scores it."""

import logging
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from pointtransfer.cells.data import Selection
from pointtransfer.cells.training import Segmentation
from pointtransfer.config.schema import Schedule
from pointtransfer.core.errors import UserError
from pointtransfer.core.progress import with_progress
from pointtransfer.core.records import write_record
from pointtransfer.core.resources import Resources
from pointtransfer.data.rooms.prepared import Rooms
from pointtransfer.data.rooms.splits import split_by_area
from pointtransfer.models.backbone import Backbone
from pointtransfer.models.units import Linear
from pointtransfer.models.weights import load_decoder, load_encoder
from pointtransfer.ops.sharing import shared
from pointtransfer.tasks.classification.outcomes import reserved
from pointtransfer.tasks.losses import cross_entropy
from pointtransfer.tasks.model_files import save_network
from pointtransfer.tasks.segmentation.batches import Blocks, Voxels
from pointtransfer.training.checkpoints import Checkpoint
from pointtransfer.training.devices import claim_device
from pointtransfer.training.finite import require_finite
from pointtransfer.training.loop import train
from pointtransfer.training.seeds import seed_for
from pointtransfer.training.statistics import calibrate
from pointtransfer.transforms.batch import Batch

log = logging.getLogger(__name__)

DROPOUT = 0.5
WORST_ROOMS, SHOWN_POINTS = 3, 20_000  # whose predictions are kept, for pictures


class Segmenter(nn.Module):
    """When frozen, only the last linear map trains."""

    def __init__(
        self, encoder: Backbone, classes: int, frozen: bool, smoothing: float = 0.0
    ) -> None:
        super().__init__()
        self.encoder = encoder.requires_grad_(not frozen)
        self.decoder = encoder.decoder(0.0 if frozen else DROPOUT).requires_grad_(not frozen)
        self.last = Linear(self.decoder.width, classes, bias=self.decoder.logits_have_bias)
        self.frozen, self.smoothing = frozen, smoothing

    def train(self, mode: bool = True) -> Self:
        return super().train(mode and not self.frozen)

    def logits(self, points: Tensor) -> Tensor:
        features = self.encoder.encode(points, [self.encoder.depth], self.decoder.reads)
        return self.last(self.decoder(features))

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        (logits,) = shared(lambda points: [self.logits(points)], batch.points)
        loss = cross_entropy(logits.flatten(0, 1), batch.labels.flatten(), self.smoothing)
        return {"segmentation": loss}


def run(cell: Segmentation, resources: Resources) -> None:
    checkpoint, device = Checkpoint(cell, resources), claim_device(resources)
    rooms = Rooms.open(cell.fitted_on.prepared.folder)
    encoder = load_encoder(cell.encoder.weights, plugin=cell.encoder.plugin)
    seed_for(cell.encoder.seed, "head")
    assert isinstance(cell.schedule, Schedule)
    frozen, smoothing = cell.protocol == "probe", cell.schedule.label_smoothing
    task = Segmenter(encoder, len(rooms.classes), frozen, smoothing).to(device).eval()
    has_decoder = not cell.fresh_decoder and load_decoder(cell.encoder.weights, task.decoder)
    training, scored = (_feed(cell, rooms, encoder, s) for s in (cell.fitted_on, cell.scored_on))

    examples = training.examples()
    if task.frozen and not has_decoder:
        calibrate(
            task.decoder if cell.encoder.pretraining else nn.ModuleList([encoder, task.decoder]),
            lambda positions: task.logits(training.load(examples, positions, device).points),
            len(examples),
            training.batch_size,
        )
    seed = cell.encoder.seed
    history = train(task, examples, cell.schedule, seed, device, training.load, checkpoint)

    selection, test = reserved(cell.scored_on), None
    outcome = _outcome(task.eval(), scored, device, WORST_ROOMS if selection else 0)
    if selection:
        with suppress(UserError):  # there are no test rooms, which only the answer minds
            test = _feed(cell, rooms, encoder, selection)
    if test:
        outcome["test"] = _outcome(task, test, device, WORST_ROOMS)
    log.debug("mIoU %.2f%% on %d rooms", outcome["metrics"]["miou"], len(scored.chosen))
    save_network(cell, task, rooms.classes, cell.schedule.points)
    write_record(
        cell,
        fitted_shapes=len(set(rooms.scenes[training.chosen])),
        points=cell.schedule.points or None,
        dropped_rows=rooms.dropped_rows,
        pretrained_decoder=has_decoder,
        device=device.type,
        seconds=checkpoint.seconds,
        history=history,
        classes=rooms.classes,
        **outcome,
    )


def _outcome(
    task: Segmenter, feed: Blocks | Voxels, device: torch.device, pictures: int
) -> dict[str, Any]:
    """Each room's confusion matrix, with a row for each true class, and the worst rooms."""
    rooms, classes = feed.rooms, len(feed.rooms.classes)
    confusions: dict[str, np.ndarray] = {}
    glimpses: dict[str, dict[str, Any]] = {}
    for room in with_progress(feed.chosen, len(feed.chosen), "Scoring rooms"):
        predicted, _ = label_room(task, feed, room, device)
        truth = rooms.labels[slice(*rooms.bounds[room])].astype(np.int64)
        counts = np.bincount((truth * classes + predicted)[truth < classes], minlength=classes**2)
        if counts.any():
            unit = str(rooms.scenes[room])  # a scene's tiles are not independent
            confusions[unit] = confusions.get(unit, 0) + counts.reshape(classes, classes)
            every = -(-len(predicted) // SHOWN_POINTS)
            shown = predicted[::every].tobytes().hex()
            glimpses.setdefault(unit, {"room": int(room), "every": every, "predicted": shown})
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
        "glimpses": [glimpses[ids[place]] for place in worst],
    }


@torch.no_grad()
def label_room(
    task: Segmenter, feed: Blocks | Voxels, room: int, device: torch.device
) -> tuple[np.ndarray, np.ndarray]:
    """A class for every point of the room, and its probability."""
    start, end = feed.rooms.bounds[room]
    predicted, confidence = np.zeros(end - start, np.uint8), np.zeros(end - start, np.float32)
    for clouds, rows, places in replace(feed, chosen=np.array([room])).pieces():
        logits = task.logits(torch.from_numpy(clouds).to(device)).flatten(0, 1)
        require_finite(logits)
        predicted[rows - start] = logits.argmax(1).cpu().numpy()[places]
        confidence[rows - start] = logits.softmax(1).amax(1).cpu().numpy()[places]
    return predicted, confidence


def mean_iou(confusion: np.ndarray) -> float:
    """In percent, over the classes that occur or are predicted."""
    hits = confusion.diagonal()
    unions = confusion.sum(0) + confusion.sum(1) - hits
    return 100 * float((hits[unions > 0] / unions[unions > 0]).mean())


def _feed(cell: Segmentation, rooms: Rooms, encoder: Backbone, part: Selection) -> Blocks | Voxels:
    assert isinstance(cell.schedule, Schedule)
    splits = split_by_area(rooms.names, *cell.areas) if cell.areas else rooms.splits
    chosen = np.flatnonzero(np.isin(splits, part.splits))
    if not len(chosen):
        where = " when Area {} trains and Area {} tests".format(*cell.areas) if cell.areas else ""
        raise UserError(f"'{part.name}' has no {' or '.join(part.splits)} rooms{where}.")
    if cell.voxel and encoder.voxel:
        return Voxels(rooms, chosen, cell.voxel, encoder.voxel, cell.schedule.batch_size)
    return Blocks(rooms, chosen, cell.schedule.points, cell.schedule.batch_size)
