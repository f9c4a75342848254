"""The job that trains a classifier on a target and scores it."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from pointtransfer.cells.transfer import VALIDATION_ACCURACY, Transfer
from pointtransfer.core.resources import Resources
from pointtransfer.data.preprocessing import preprocessing_of
from pointtransfer.data.shapes import Shapes
from pointtransfer.models.backbone import Backbone
from pointtransfer.tasks.classification import outcomes
from pointtransfer.tasks.classification.control import open_frozen
from pointtransfer.tasks.classification.few_labels import repeated, subset
from pointtransfer.tasks.classification.learners import Learner, Model
from pointtransfer.tasks.classification.network import Classification, HeadAlone, StandardisedLinear
from pointtransfer.tasks.encoders import open_encoder
from pointtransfer.tasks.inference import infer, outputs_of
from pointtransfer.tasks.model_files import save_network
from pointtransfer.tasks.targets import open_target
from pointtransfer.training.job import TrainingJob
from pointtransfer.training.loop import Measures
from pointtransfer.training.seeds import seed_for

log = logging.getLogger(__name__)


def run(cell: Transfer, resources: Resources) -> None:
    job = TrainingJob(cell, resources)
    training, scored, *reserved = open_target(cell)
    encoder, control = _open(cell, training, job.device)

    labelled = len(training)
    if few := cell.few_labels:
        kept = subset(training.labels, few.share, job.seed)
        labelled, epoch = len(kept), repeated(kept, few.steps * len(training))
        training = training.at(epoch)

    # A cell that is scored on the test split has trained on the validation shapes.
    network = _train(cell, job, encoder, training, scored if cell.reserved else None)
    outcome = outcomes.of_logits(scored, infer(network.logits, scored, job.device))
    for test in reserved:
        outcome["test"] = outcomes.of_logits(test, infer(network.logits, test, job.device))
    log.debug("Accuracy %.2f%% on %d shapes", outcome["metrics"]["accuracy"], len(scored))
    if cell.extras:
        _save(cell, network, training, cell.model)
    sizes = {"fitted_shapes": labelled, "points": scored.points_each}
    job.record(**sizes, classes=scored.classes, **control, **outcome)


def learner(cell: Transfer, shapes: Shapes, resources: Resources) -> Learner:
    def fit(fitted: np.ndarray) -> Model:
        training = shapes.at(fitted)
        with TemporaryDirectory() as scratch:  # for its curves, which are not the cell's own
            aside = replace(cell, encoder=replace(cell.encoder, results=Path(scratch)))
            job = TrainingJob(aside, resources)
            network = _train(cell, job, _open(cell, training, job.device)[0], training, None)

        def predict(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            logits = infer(network.logits, shapes.at(places), job.device)
            return logits.argmax(1), outcomes.margins_of(logits, shapes.labels[places])

        return Model(predict, partial(_save, cell, network, training))

    return fit


def _open(
    cell: Transfer, training: Shapes, device: torch.device
) -> tuple[Backbone, dict[str, Any]]:
    if cell.protocol_spec.frozen:
        return open_frozen(cell, training, device)
    return open_encoder(cell.encoder, training, device), {}


def _train(
    cell: Transfer, job: TrainingJob, encoder: Backbone, training: Shapes, watched: Shapes | None
) -> Classification:
    """In evaluation mode. `watched` is scored after each epoch, for the curves."""
    seed_for(job.seed, "head")
    classes, schedule, frozen = len(training.classes), job.schedule, cell.protocol_spec.frozen
    network = Classification(
        encoder, classes, frozen, cell.rotate, schedule.label_smoothing, schedule.augmentations
    )
    if frozen:
        _fit_probe(job, network, training, watched)
    elif watched:
        logits = partial(outputs_of, network.logits, watched, job.device)
        job.fit(network, training, validate=partial(_validate, logits, watched))
    else:
        job.fit(network, training)
    return network.eval()


def _save(cell: Transfer, network: Classification, training: Shapes, path: Path) -> None:
    notes = preprocessing_of(cell.fitted_on, training.points_each)
    save_network(cell, network, training.classes, notes, path)


def _fit_probe(
    job: TrainingJob, network: Classification, training: Shapes, watched: Shapes | None
) -> None:
    seen = infer(lambda points: network.encoder(network.augmented(points)), training, job.device)
    features, labels = torch.from_numpy(seen), torch.from_numpy(training.labels)
    network.head = head = StandardisedLinear(features, len(training.classes), job.schedule.augments)
    validate = None
    if watched:  # the encoder is frozen, so their features serve every epoch
        held_out = outputs_of(network.encoder, watched, job.device)
        validate = partial(_validate, partial(head, held_out), watched)
    if job.schedule.augments:
        job.fit(network, training, validate=validate)
    else:
        task = HeadAlone(head, features, labels, network.smoothing)
        job.fit(task, training, task.load, validate)
    network.head = head.folded()


@torch.no_grad()
def _validate(logits_now: Callable[[], torch.Tensor], shapes: Shapes) -> Measures:
    """An output that is not finite counts as wrong, since only the last epoch's must be."""
    logits = logits_now().cpu()
    right = (logits.argmax(1) == torch.from_numpy(shapes.labels)) & logits.isfinite().all(1)
    return {VALIDATION_ACCURACY: 100 * right.double().mean().item()}
