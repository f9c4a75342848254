"""The job that trains a classifier on a target and scores it."""

import logging
from collections.abc import Callable
from functools import partial

import torch

from pointtransfer.cells.transfer import VALIDATION_ACCURACY, Transfer
from pointtransfer.core.resources import Resources
from pointtransfer.data.preprocessing import preprocessing_of
from pointtransfer.data.shapes import Shapes
from pointtransfer.tasks.classification import outcomes
from pointtransfer.tasks.classification.control import open_frozen
from pointtransfer.tasks.classification.few_labels import repeated, subset
from pointtransfer.tasks.classification.network import Classification, HeadAlone, StandardisedLinear
from pointtransfer.tasks.encoders import open_encoder
from pointtransfer.tasks.inference import infer, outputs_of
from pointtransfer.tasks.model_files import save_network
from pointtransfer.training.job import TrainingJob
from pointtransfer.training.loop import Measures
from pointtransfer.training.seeds import seed_for

log = logging.getLogger(__name__)


def run(cell: Transfer, resources: Resources) -> None:
    job, frozen = TrainingJob(cell, resources), cell.protocol_spec.frozen
    training, scored, *reserved = outcomes.open_target(cell)
    if frozen:
        encoder, control = open_frozen(cell, training, job.device)
    else:
        encoder, control = open_encoder(cell.encoder, training, job.device), {}

    labelled = len(training)
    if few := cell.few_labels:
        kept = subset(training.labels, few.share, job.seed)
        labelled, epoch = len(kept), repeated(kept, few.steps * len(training))
        training = training.at(epoch)

    seed_for(job.seed, "head")
    classes, schedule = len(training.classes), job.schedule
    network = Classification(
        encoder, classes, frozen, cell.rotate, schedule.label_smoothing, schedule.augmentations
    )
    # A cell that is scored on the test split has trained on the validation shapes.
    validate = partial(_validate, network, scored, job.device) if cell.reserved else None
    if frozen:
        _fit_probe(job, network, training, validate)
    else:
        job.fit(network, training, validate=validate)

    outcome = outcomes.of_logits(scored, infer(network.eval().logits, scored, job.device))
    for test in reserved:
        outcome["test"] = outcomes.of_logits(test, infer(network.logits, test, job.device))
    log.debug("Accuracy %.2f%% on %d shapes", outcome["metrics"]["accuracy"], len(scored))
    if cell.extras:
        notes = preprocessing_of(cell.fitted_on, training.points_each)
        save_network(cell, network, training.classes, notes)
    sizes = {"fitted_shapes": labelled, "points": scored.points_each}
    job.record(**sizes, classes=scored.classes, **control, **outcome)


def _fit_probe(
    job: TrainingJob,
    network: Classification,
    training: Shapes,
    validate: Callable[[], Measures] | None,
) -> None:
    seen = infer(lambda points: network.encoder(network.augmented(points)), training, job.device)
    features, labels = torch.from_numpy(seen), torch.from_numpy(training.labels)
    network.head = head = StandardisedLinear(features, len(training.classes), job.schedule.augments)
    if job.schedule.augments:
        job.fit(network, training, validate=validate)
    else:
        task = HeadAlone(head, features, labels, network.smoothing)
        job.fit(task, training, task.load, validate)
    network.head = head.folded()


def _validate(network: Classification, shapes: Shapes, device: torch.device) -> Measures:
    """An output that is not finite counts as wrong, since only the last epoch's must be."""
    logits = outputs_of(network.logits, shapes, device).cpu()
    right = (logits.argmax(1) == torch.from_numpy(shapes.labels)) & logits.isfinite().all(1)
    return {VALIDATION_ACCURACY: 100 * right.double().mean().item()}
