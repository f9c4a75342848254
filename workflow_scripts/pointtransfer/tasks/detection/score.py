"""The job that trains a detector from an encoder, and scores it."""

import logging
from pkgutil import resolve_name

from pointtransfer.cells.data import Selection
from pointtransfer.cells.detection import Detection
from pointtransfer.core.errors import UserError
from pointtransfer.core.resources import Resources
from pointtransfer.data.detection.held_out import require_held_out
from pointtransfer.data.detection.prepared import Frames
from pointtransfer.data.preprocessing import preprocessing_of
from pointtransfer.models.weights import load_encoder
from pointtransfer.tasks.detection.detector import Detector
from pointtransfer.tasks.detection.feeding import find_all, loader
from pointtransfer.tasks.detection.found import save_found
from pointtransfer.tasks.model_files import save_network
from pointtransfer.training.job import TrainingJob
from pointtransfer.training.seeds import seed_for

log = logging.getLogger(__name__)


def run(cell: Detection, resources: Resources) -> None:
    job = TrainingJob(cell, resources)
    training, scored = _open(cell.fitted_on), _open(cell.scored_on)
    if not any((frame.labels < len(cell.scored_on.classes)).any() for frame in scored):
        raise UserError(f"no scored frame of '{cell.scored_on.name}' has an object to find.")
    _refuse_leak(cell)
    detector, schedule = initial_detector(cell), cell.schedule
    job.fit(detector, training, loader(detector, training, schedule.augment))
    found = find_all(detector, scored, schedule.batch_size, job.device)
    metrics = detector.score(found, scored)
    save_network(
        cell, detector, cell.scored_on.classes, preprocessing_of(cell.fitted_on, schedule.points)
    )
    save_found(cell.found, found)
    log.debug("%s on %d frames", metrics, len(scored))
    job.record(
        metrics=metrics,
        fitted_shapes=len(training),
        scored_shapes=len(scored),
        points=schedule.points,
        classes=cell.scored_on.classes,
        ids=scored.ids,
    )


def initial_detector(cell: Detection) -> Detector:
    """All but the backbone starts alike, whatever the pre-training."""
    encoder = load_encoder(cell.encoder.weights)
    seed_for(cell.encoder.seed, "head")
    return resolve_name(cell.detector.code)(encoder, cell.schedule)


def _refuse_leak(cell: Detection) -> None:
    source, target = cell.encoder.source, cell.scored_on
    if source and source.holds == "drives" and not (source.generated or target.generated):
        require_held_out(Frames.open(target.prepared.folder, ["test"]).ids, source.prepared.folder)


def _open(part: Selection) -> Frames:
    frames = Frames.open(part.prepared.folder, part.splits)
    if not len(frames):
        raise UserError(f"'{part.name}' has no {' or '.join(part.splits)} frames.")
    return frames
