"""The job that trains a classifier on a target and scores it."""

import logging
from dataclasses import replace

from pointtransfer.data.shapes import open_shapes
from pointtransfer.data.sources import refuse_overlap
from pointtransfer.study.records import write_record
from pointtransfer.study.resources import Resources
from pointtransfer.study.schema import Schedule
from pointtransfer.study.training_cells import Transfer
from pointtransfer.training.checkpoints import Checkpoint
from pointtransfer.training.devices import claim_device
from pointtransfer.training.loop import train
from pointtransfer.training.seeds import seed_for
from pointtransfer.transfer import outcomes
from pointtransfer.transfer.classification import Classification
from pointtransfer.transfer.encoders import open_encoder
from pointtransfer.transfer.few_labels import repeated, subset
from pointtransfer.transfer.inference import infer
from pointtransfer.transfer.model_files import save_network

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
