"""The job that trains a network to label each point of a room, and scores it."""

import logging
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pointtransfer.cells.segmentation import Segmentation
from pointtransfer.core.resources import Resources
from pointtransfer.data.rooms.prepared import Rooms
from pointtransfer.models.weights import load_decoder
from pointtransfer.tasks.encoders import weights_of
from pointtransfer.tasks.model_files import save_network
from pointtransfer.tasks.segmentation.batches import Blocks, Voxels
from pointtransfer.tasks.segmentation.network import label_scene
from pointtransfer.tasks.segmentation.notes import notes_on
from pointtransfer.tasks.segmentation.outcomes import class_sizes, outcomes_of, tiles_in
from pointtransfer.tasks.segmenter import Segmenter, fit_segmenter
from pointtransfer.training.job import TrainingJob
from pointtransfer.training.seeds import seed_for

log = logging.getLogger(__name__)


def run(cell: Segmentation, resources: Resources) -> None:
    job, rooms = TrainingJob(cell, resources), Rooms.open(cell.fitted_on.prepared.folder)
    training, scored = (tiles_in(rooms, p, cell.areas) for p in (cell.fitted_on, cell.scored_on))
    task, feed, has_decoder = _train(cell, job, rooms, training)

    def label(room: int) -> np.ndarray:
        return label_scene(task, feed, room, job.device)[0]

    outcome = outcomes_of(label, rooms, scored, cell.reserved, cell.areas)
    save_network(cell, task, rooms.classes, _notes(cell))
    job.record(
        fitted_shapes=len(set(rooms.scenes[training])),
        points=job.schedule.points or None,
        dropped_rows=rooms.dropped_rows,
        pretrained_decoder=has_decoder,
        classes=rooms.classes,
        **outcome,
    )


def write_model(
    cell: Segmentation, rooms: Rooms, chosen: np.ndarray, path: Path, resources: Resources
) -> None:
    """Trained as the cell is, but on these tiles."""
    with TemporaryDirectory() as scratch:  # for its curves, which are not the cell's own
        aside = replace(cell, encoder=replace(cell.encoder, results=Path(scratch)))
        task, _, _ = _train(cell, TrainingJob(aside, resources), rooms, chosen)
    save_network(cell, task, rooms.classes, _notes(cell), path)


def _train(
    cell: Segmentation, job: TrainingJob, rooms: Rooms, chosen: np.ndarray
) -> tuple[Segmenter, Blocks | Voxels, bool]:
    """The network in evaluation mode, its feed, and whether its decoder was pre-trained."""
    encoder, device, schedule = weights_of(cell.encoder), job.device, job.schedule
    seed_for(job.seed, "head")
    frozen, smoothing = cell.protocol_spec.frozen, schedule.label_smoothing
    offsets = cell.balance * np.log(class_sizes(rooms, chosen).clip(1)) if cell.balance else None
    task = Segmenter(encoder, len(rooms.classes), frozen, smoothing, offsets).to(device).eval()
    has_decoder = not cell.fresh_decoder and load_decoder(cell.encoder.weights, task.decoder)
    size, colour = schedule.batch_size, cell.encoder.spec.takes_colour
    feed: Blocks | Voxels = Blocks(rooms, chosen, schedule.points, size, cell.augment)
    if cell.voxel:
        feed = Voxels(rooms, chosen, cell.voxel, encoder.voxel, size, colour, cell.augment)
    fit_segmenter(cell, job, task, feed.examples(), feed.load, has_decoder)
    return task, feed, has_decoder


def _notes(cell: Segmentation) -> dict[str, str]:
    notes = notes_on(cell.fitted_on, cell.schedule.points, cell.voxel)
    return notes | ({} if cell.encoder.spec.takes_colour else {"colours": "no"})
