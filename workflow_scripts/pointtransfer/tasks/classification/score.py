"""The job that trains a classifier on a target and scores it."""

import logging
from dataclasses import replace

from pointtransfer.cells.training import Transfer
from pointtransfer.config.schema import Schedule
from pointtransfer.core.records import write_record
from pointtransfer.core.resources import Resources
from pointtransfer.data.shapes import open_shapes
from pointtransfer.data.sources import refuse_overlap
from pointtransfer.tasks.classification import outcomes
from pointtransfer.tasks.classification.few_labels import repeated, subset
from pointtransfer.tasks.classification.network import Classification
from pointtransfer.tasks.encoders import open_encoder
from pointtransfer.tasks.inference import infer
from pointtransfer.tasks.model_files import save_network
from pointtransfer.training.checkpoints import Checkpoint
from pointtransfer.training.devices import claim_device
from pointtransfer.training.loop import train
from pointtransfer.training.seeds import seed_for

log = logging.getLogger(__name__)


def run(cell: Transfer, resources: Resources) -> None:
    checkpoint, device = Checkpoint(cell, resources), claim_device(resources)
    training, scored = open_shapes(cell.fitted_on), open_shapes(cell.scored_on)
    test = outcomes.open_reserved(cell.scored_on)
    if cell.encoder.pretraining:
        for held_out in filter(None, (scored, test)):
            refuse_overlap(cell.encoder.pretraining, held_out)
    encoder = open_encoder(cell.encoder, training, device)

    labelled = len(training)
    if few := cell.few_labels:
        kept = subset(training.labels, few.share, cell.encoder.seed)
        labelled, epoch = len(kept), repeated(kept, few.steps * len(training))
        training = replace(training, rows=training.rows[epoch], labels=training.labels[epoch])

    seed_for(cell.encoder.seed, "head")
    assert isinstance(cell.schedule, Schedule)
    frozen, smoothing = cell.protocol == "probe", cell.schedule.label_smoothing
    task = Classification(encoder, len(training.classes), frozen, cell.rotate, smoothing)
    history = train(task, training, cell.schedule, cell.encoder.seed, device, checkpoint=checkpoint)
    outcome = outcomes.of_logits(scored, infer(task.eval().logits, scored, device))
    accuracy = outcome["metrics"]["accuracy"]
    if test:
        outcome["test"] = outcomes.of_logits(test, infer(task.logits, test, device))
    log.debug("Accuracy %.2f%% on %d shapes", accuracy, len(scored))
    if cell.extras:
        save_network(cell, task, training.classes, training.points_each)
    write_record(
        cell,
        fitted_shapes=labelled,
        points=scored.points_each,
        device=device.type,
        seconds=checkpoint.seconds,
        history=history,
        classes=scored.classes,
        **outcome,
    )
